#include "gdb/target/command_guard.hpp"

#include <fmt/core.h>

#include <array>

#include "core/util/text.hpp"

namespace pycudadbg::gdb {
namespace {

struct Refused {
    std::string_view prefix;
    std::string_view commands;
    std::string_view reason;
    std::string_view remedy;
};

constexpr std::string_view keeps_to_program = "the program is already started, and pycudadbg keeps to it";
constexpr std::string_view runs_or_leaves = "`continue` runs it and `quit` leaves";
constexpr std::string_view is_not_recorded = "gdb cannot record or reverse a Python program";
constexpr std::string_view stop_earlier = "set a breakpoint further back, and `restart`";
constexpr std::string_view is_ours = "pycudadbg depends on how that is set";

constexpr auto refused = std::to_array<Refused>({
    {"", "advance continue finish jump next nexti return signal step stepi until",
     "it would run or move the program from inside another command, where pycudadbg cannot follow",
     "give it by itself, at the prompt or with -x"},
    {"",
     "add-inferior attach clone-inferior core-file detach disconnect exec-file file flash-erase interrupt kill load "
     "quit remove-inferiors run start starti",
     keeps_to_program, runs_or_leaves},
    {"target", "core cudacore exec extended-remote native remote", keeps_to_program, runs_or_leaves},
    {"set", "args cwd environment exec-wrapper", keeps_to_program, "give it on the command line"},
    {"", "checkpoint restart", "a copy of the program would lack its other threads and its GPU", stop_earlier},
    {"",
     "bookmark goto-bookmark record reverse-continue reverse-finish reverse-next reverse-nexti reverse-step "
     "reverse-stepi",
     is_not_recorded, stop_earlier},
    {"target", "record-btrace record-full", is_not_recorded, stop_earlier},
    {"set", "exec-direction", is_not_recorded, stop_earlier},
    {"", "nosharedlibrary remove-symbol-file section symbol-file", "pycudadbg decides which symbols the debugger has",
     "name more with --symbols"},
    {"", "compile explore interpreter-exec new-ui", "the debugger has no terminal of its own", "use `print`"},
    {"set", "detach-on-fork follow-exec-mode follow-fork-mode", "pycudadbg follows every Python process by itself",
     "`info processes` lists them"},
    {"set", "input-radix output-radix radix", is_ours, "use `print/x`"},
    {"set",
     "architecture auto-solib-add endian interactive-mode may-insert-breakpoints may-interrupt may-write-memory "
     "may-write-registers mi-async non-stop observer osabi schedule-multiple scheduler-locking solib-search-path "
     "stop-on-solib-events sysroot",
     is_ours, ""},
    {"set logging", "redirect", is_ours, "`--log FILE` keeps all that the debugger says"},
    {"set mem", "inaccessible-by-default", is_ours, ""},
    {"maintenance", "demangler-warning dump-me internal-error internal-warning", "it would end the debugger", ""},
});

// A hook fails by calling a command of this name that does not exist, followed by its row and its command.
constexpr std::string_view marker = "pycudadbg-refuses-";
constexpr std::string_view switch_variable = "$_pycudadbg_guard";

std::string hooks() {
    std::string script;
    for (std::size_t row = 0; row < refused.size(); ++row) {
        for (const std::string_view command : core::split(refused[row].commands, ' ')) {
            script += fmt::format("define {} hook-{}\nif {}\n{}{}-{}\nend\nend\n", refused[row].prefix, command,
                                  switch_variable, marker, row, command);
        }
    }
    return script;
}

std::optional<core::RequestError> refusal_in(std::string_view error) {
    const std::size_t start = error.find(marker);
    if (start == std::string_view::npos) return std::nullopt;
    error.remove_prefix(start + marker.size());
    const std::size_t dash = error.find('-');
    const auto row = core::parse_number<std::size_t>(error.substr(0, dash));
    if (!row || *row >= refused.size()) return std::nullopt;
    const Refused& entry = refused[*row];
    const std::string command = fmt::format("{} {}", entry.prefix, error.substr(dash + 1, error.find('"') - dash - 1));
    return not_possible(fmt::format("`{}` is refused: {}", core::trim(command), entry.reason),
                        std::string(entry.remedy));
}

}  // namespace

void CommandGuard::while_on(const std::function<void()>& work) {
    if (!std::exchange(is_installed_, true)) install();
    debugger_.console(fmt::format("set {} = 1", switch_variable));
    try {
        work();
    } catch (const core::RequestError& problem) {
        turn_off();
        throw refusal_in(problem.what()).value_or(problem);
    }
    turn_off();
}

void CommandGuard::install() {
    const core::Path script = folder_.reserve("hooks");
    core::write_file(script, {hooks()});
    debugger_.console("source " + script.string());
}

void CommandGuard::turn_off() {
    debugger_.console(fmt::format("set {} = 0", switch_variable));
    // `handle all` takes in the signals by which we stop the program.
    debugger_.console("handle SIGSTOP SIGTRAP stop nopass");
    debugger_.console("handle SIGTSTP nostop noprint nopass");
}

}  // namespace pycudadbg::gdb
