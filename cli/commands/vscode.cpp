#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/render/output.hpp"
#include "core/doctor/checkup.hpp"
#include "core/stack/user_code.hpp"
#include "vscode/config/diff.hpp"
#include "vscode/config/install.hpp"
#include "vscode/config/workspace.hpp"

namespace pycudadbg::cli {
namespace {

// The nearest folder that is already one, else the project.
core::Path default_workspace(const core::Path& here) {
    core::Path project = core::find_project(here);
    for (core::Path at = here; core::is_inside(at, project); at = at.parent_path()) {
        if (core::is_folder(at / ".vscode")) return at;
    }
    return project;
}

vscode::EntryOptions entry_options(const VscodeOptions& options) {
    const core::Path workspace =
        options.workspace.empty() ? default_workspace(core::resolved(".")) : core::resolved(options.workspace);
    core::require_folder(workspace, "--workspace");
    core::LaunchOptions launch = launch_options(options);
    // From outside it, the current folder has nothing to do with the workspace.
    if (options.folder.empty() && !core::is_inside(launch.folder, workspace)) launch.folder = workspace;
    core::require_folder(launch.folder, "--cwd");
    return {workspace,
            launch,
            options.variables,
            options.debugger,
            {options.symbol_files.begin(), options.symbol_files.end()},
            !options.no_blocking};
}

void update_workspace(const VscodeOptions& options, Output& output) {
    const core::FindingSink report = [&](const core::Finding& finding) { output.show(finding); };
    const auto say = [&](std::string text) { output.show_result(core::Message{std::move(text)}, options.json != "-"); };
    const vscode::EntryOptions wanted = entry_options(options);
    vscode::WorkspaceUpdate update(wanted.workspace, vscode::entries_for(wanted, report), report);

    using Change = vscode::WorkspaceUpdate::Change;
    const auto name_of = [](const Change& change) {
        return core::relative_if_inside(change.file, core::resolved(".")).string();
    };
    if (!options.check && !options.dry_run) {
        update.apply([&](const Change& change) {
            say(fmt::format("{} {}\n", change.before.empty() ? "Wrote" : "Updated", name_of(change)));
        });
    }
    for (const Change& change : update.changes()) {
        if (options.dry_run) say(vscode::unified_diff(name_of(change), change.before, change.after));
        if (!options.check) continue;
        report(core::error("vscode.outdated",
                           fmt::format("pycudadbg's entries in {} are missing or out of date", name_of(change)),
                           "run this again without --check"));
    }
    if (options.check) {
        if (update.lacks_symbol_links())
            report(core::error("vscode.outdated", "the links to debug info are out of date",
                               "run this again without --check"));
        for (const core::Finding& finding : update.broken_entries()) report(finding);
    }
    if (update.changes().empty() && !output.has_shown_error()) say("The entries are up to date.\n");
    if (options.install) {
        for (const core::Path& editor : vscode::install_extension(core::Environment::current()))
            say(fmt::format("Installed the extension with {}\n", editor.string()));
    }
    for (const core::Finding& finding : core::check_ptrace()) {
        if (finding.status != core::Finding::Status::ok)
            report(core::warning(finding.code, finding.cause, finding.remedy));
    }
}

}  // namespace

int execute(const VscodeOptions& options) {
    Output output;
    const auto failure = output.attempt(options.json, [&] { update_workspace(options, output); });
    if (failure) output.show(*failure);
    return output.finish({{failure ? status_after(*failure) : output.has_shown_error() ? failure_status : 0}});
}

}  // namespace pycudadbg::cli
