#include "cli/commands/options.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "cli/prompt/terminal.hpp"
#include "gdb/api/breakpoints.hpp"

namespace pycudadbg::cli {

core::Environment environment_with(const std::vector<std::string>& assignments) {
    auto environment = core::Environment::current();
    for (const std::string& assignment : assignments) {
        const auto equals = assignment.find('=');
        if (equals == 0 || equals == std::string::npos) {
            throw core::FatalError(core::error("usage.invalid", fmt::format("--env {} sets nothing", assignment),
                                               "write --env NAME=VALUE"));
        }
        environment.set(assignment.substr(0, equals), assignment.substr(equals + 1));
    }
    return environment;
}

core::LaunchOptions launch_options(const ProgramOptions& options, std::string_view json) {
    using Use = core::DebugBuildUse;
    core::LaunchOptions launch{
        .target = options.target,
        .python = options.python,
        .folder = core::resolved(options.folder.empty() ? "." : options.folder),
        .environment = environment_with(options.variables),
        .debug_build = options.no_debug_build ? Use::never
                       : options.build        ? Use::build_first
                                              : Use::if_current,
        .project = options.project.empty() ? core::Path() : core::resolved(options.project),
    };
    if (!options.folder.empty() && !launch.environment.get("PWD").empty()) launch.environment.set("PWD", launch.folder);
    if (json == "-") launch.streams[STDOUT_FILENO] = STDERR_FILENO;
    return launch;
}

core::WrapperOptions wrapper_options(const WatchOptions& options) {
    return {launch_options(options, options.json), options.user_code, !Terminal::exists()};
}

core::Invocation invocation_of(const ProgramOptions& options, const std::vector<std::string>& user_code) {
    return core::invocation_of(options.target, {options.python, options.folder, options.variables, user_code});
}

core::NanOptions nan_options(const NanOptions& options, const core::Path& folder) {
    core::NanOptions nans{options.infinities};
    for (const std::string& line : options.allowed_lines)
        nans.allowed_lines.push_back(gdb::parse_line(line, "--allow-nan", folder));
    return nans;
}

}  // namespace pycudadbg::cli
