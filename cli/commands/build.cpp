#include <fmt/core.h>
#include <unistd.h>

#include "cli/commands/commands.hpp"
#include "cli/render/output.hpp"
#include "core/build/command_build.hpp"
#include "core/build/project.hpp"
#include "core/build/project_build.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::cli {
namespace {

void build_folder(const BuildOptions& options, Output& output) {
    const core::Path here = core::resolved(".");
    const core::Path project = options.folder.empty() ? core::project_to_build(here) : core::resolved(options.folder);
    const auto environment = environment_with(options.variables);
    const core::Path python = core::choose_interpreter(options.python, environment, project);

    const auto show = [&](const core::BuildEvent& event) {
        output.show_result(gdb::as_event(event),
                           std::holds_alternative<core::ModuleTable>(event) && options.json != "-");
    };
    const core::BuildRequest request{
        project, python, environment, {options.only, options.config_settings, options.variables}};
    const auto build = options.update ? core::update_project(request, show) : core::build_project(request, show);
    if (build.names.empty()) {
        throw core::FatalError(core::error(
            "build.nothing-compiled", fmt::format("the wheel of {} holds no compiled module", project.string()),
            "check that its build does not skip the extension here, as some do with no GPU or nvcc"));
    }
    if (project != core::project_to_build(here) && !options.update) {
        output.show(core::Message{fmt::format("To use it from this folder, give `run` the option --project {}\n",
                                              core::shell_quote(options.folder))});
    }
}

core::ExitStatus build_by_command(const BuildOptions& options, Output& output) {
    const core::Target target{core::Target::Kind::command, options.command};
    const auto command =
        core::command_for(target, options.python, environment_with(options.variables), core::resolved("."));
    try {
        return core::build_with_command(command, options.only, options.json == "-", output.build_listener());
    } catch (const std::system_error& problem) {
        throw core::FatalError(core::cannot_launch(command, problem));
    }
}

}  // namespace

int execute(const BuildOptions& options) {
    Output output;
    core::ExitStatus status;
    const auto failure = output.attempt(options.json, [&] {
        if (options.command.empty()) return build_folder(options, output);
        status = build_by_command(options, output);
    });
    if (failure) {
        output.show(*failure);
        status = {options.command.empty() ? status_after(*failure) : own_failure_status};
    }
    return output.finish({status});
}

}  // namespace pycudadbg::cli
