#include "vscode/dap/program_streams.hpp"

#include <unistd.h>

#include <bit>

namespace pycudadbg::vscode::dap {
namespace {

constexpr std::chrono::seconds terminal_patience{60};
constexpr int reads_in_a_full_pipe = 32;

// Without a last UTF-8 character that is not yet whole.
std::size_t whole_length(std::string_view bytes) {
    for (std::size_t back = 1; back <= std::min<std::size_t>(3, bytes.size()); ++back) {
        const auto byte = static_cast<unsigned char>(bytes[bytes.size() - back]);
        if (byte < 0x80) break;
        if (byte >= 0xc0) return bytes.size() - (static_cast<std::size_t>(std::countl_one(byte)) > back ? back : 0);
    }
    return bytes.size();
}

}  // namespace

ProgramStreams::ProgramStreams(core::EventLoop& loop, DapConnection& editor, const std::string& terminal,
                               const core::Path& folder, std::function<void(int)> on_signal)
    : editor_(editor) {
    if (terminal.empty()) {
        for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
            relays_[stream].watch =
                loop.on_readable(relays_[stream].pipe.reader.get(), [this, stream] { relay(stream); });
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
    for (const auto& [stream, each] : relays_) launch.streams[stream] = each.pipe.writer.get();
    if (terminal_) launch.streams = terminal_->streams();
    const auto [name, value] = terminal_ ? std::pair{"TERM", "xterm-256color"} : std::pair{"PYTHONUNBUFFERED", "1"};
    if (!launch.environment.has(name)) launch.environment.set(name, value);
}

void ProgramStreams::flush() {
    for (const auto& entry : relays_) {
        // A worker may be writing still.
        for (int reads = 0; reads < reads_in_a_full_pipe && relay(entry.first);) ++reads;
    }
}

bool ProgramStreams::relay(int stream) {
    Relay& each = relays_.at(stream);
    const std::string bytes = core::read_some(each.pipe.reader.get()).value_or("");
    each.unsent += bytes;
    const std::size_t length = whole_length(each.unsent);
    editor_.write_to_console(each.unsent.substr(0, length), stream == STDOUT_FILENO ? "stdout" : "stderr");
    each.unsent.erase(0, length);
    return !bytes.empty();
}

}  // namespace pycudadbg::vscode::dap
