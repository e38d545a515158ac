#include "vscode/dap/program_streams.hpp"

namespace pycudadbg::vscode::dap {
namespace {

constexpr std::chrono::seconds terminal_patience{60};

}  // namespace

ProgramStreams::ProgramStreams(core::EventLoop& loop, DapConnection& editor, const std::string& terminal,
                               const core::Path& folder, std::function<void(int)> on_signal) {
    if (terminal.empty()) {
        relay_.emplace(loop, [&editor](std::string_view stream, std::string text) {
            editor.write_to_console(std::move(text), stream);
        });
        return;
    }
    terminal_ = std::make_unique<core::TerminalLoan>(loop, std::move(on_signal));
    const auto request = editor.ask(
        "runInTerminal", {{"kind", terminal},
                          {"title", "pycudadbg"},
                          {"cwd", folder},
                          {"args", {core::resolved("/proc/self/exe"), "dap", "--lend-terminal", terminal_->socket()}}});
    loop.run_until([&] { return !terminal_->streams().empty() || editor.is_gone() || editor.has_refused(request); },
                   terminal_patience);
    if (terminal_->streams().empty()) {
        throw core::FatalError(core::error("dap.no-terminal", "the editor did not start a terminal for the program",
                                           R"(set "console" to "internalConsole")"));
    }
}

void ProgramStreams::give_to(core::LaunchOptions& launch) const {
    if (relay_) return relay_->give_to(launch);
    launch.streams = terminal_->streams();
    if (!launch.environment.has("TERM")) launch.environment.set("TERM", "xterm-256color");
}

void ProgramStreams::flush() {
    if (relay_) relay_->flush();
}

}  // namespace pycudadbg::vscode::dap
