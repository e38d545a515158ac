#include <fmt/core.h>

#include "cli/background/workers.hpp"
#include "cli/commands/commands.hpp"
#include "core/crash/catcher.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::cli {
namespace {

std::string words_that_run(const WatchOptions& options) {
    std::string words;
    const auto add = [&](const char* option, const std::string& value) {
        if (!value.empty()) words += fmt::format("{} {} ", option, core::shell_quote(value));
    };
    add("--python", options.python);
    add("--cwd", options.folder);
    for (const std::string& variable : options.variables) add("--env", variable);
    for (const std::string& glob : options.user_code) add("--user-code", glob);
    return words + (options.target.kind == core::Target::Kind::command ? "-- " : "") + title_of(options.target).command;
}

core::CatchOptions catch_options(const CatchOptions& options) {
    core::CatchOptions catching{.folder = core::resolved(options.out.empty() ? "pycudadbg-evidence" : options.out),
                                .symbol_files = {options.symbol_files.begin(), options.symbol_files.end()},
                                .program_words = words_that_run(options),
                                .program_folder = core::resolved(options.folder.empty() ? "." : options.folder),
                                .sanitizes = options.sanitize,
                                .records_blocks = options.allocations};
    if (options.hang_seconds > 0) catching.hang_limit = core::from_seconds(options.hang_seconds);
    return catching;
}

int catch_in_background(const CatchOptions& options) {
    return start_job(options.background, title_of(options.target), {}, options.json, [&](Switchboard& board) {
        const auto tell = [&](const core::CatchEvent& event) { board.tell(gdb::as_event(event)); };
        return serve_watching(board, wrapper_options(options), [&](const core::WrapperOptions& program) {
            return core::catch_incidents(program, catch_options(options), tell);
        });
    });
}

}  // namespace

int execute(const CatchOptions& options) {
    if (options.background.is_wanted) return catch_in_background(options);
    Output output;
    const auto show = [&](const core::CatchEvent& event) { output.show(gdb::as_event(event)); };
    return output.run_program(
        options.json, [&] { return core::catch_incidents(wrapper_options(options), catch_options(options), show); });
}

}  // namespace pycudadbg::cli
