#include "core/launch/module_redirect.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/build/project.hpp"
#include "core/stack/user_code.hpp"
#include "core/util/text.hpp"
#include "runtime/shared/build_tools.hpp"
#include "runtime/shared/protocol.hpp"

namespace pycudadbg::core {

ModuleRedirect::ModuleRedirect(BuildRequest request, bool rebuilds, PrivateFolder& folder, BuildListener listener)
    : request_(std::move(request)),
      folder_(folder),
      listener_(std::move(listener)),
      store_(request_.project, request_.python),
      in_use_(store_.use_current()) {
    if (rebuilds) {
        build_first();
        start_shims();
    }
    decide_on_use();
}

void ModuleRedirect::start_shims() {
    try {
        store_.create();
    } catch (const std::filesystem::filesystem_error& problem) {
        throw FatalError(cannot_write(problem));
    }
    // Only there: what torch.compile and Triton build goes into caches that release runs use.
    run_time_shims_.emplace(folder_, ShimSettings{.project = request_.project, .within = store_.torch_extensions()});
}

RunTimeBuild ModuleRedirect::prepare_run_time_build(const Environment& environment) {
    if (!run_time_shims_) start_shims();
    RunTimeBuild build{store_.torch_extensions(), {}};
    if (environment.has(build_tools::folder_variable)) return build;
    Environment shimmed = environment;
    run_time_shims_->inject_into(shimmed);
    const auto before = environment.assignments();
    std::ranges::copy_if(shimmed.assignments(), std::back_inserter(build.assignments),
                         [&](const std::string& each) { return std::ranges::count(before, each) == 0; });
    return build;
}

void ModuleRedirect::build_first() {
    const Path& project = request_.project;
    if (std::exchange(in_use_, std::nullopt) || may_have_extensions(project)) update_project(request_, listener_);
    in_use_ = store_.use_current();
    if (in_use_ && !in_use_->build.names.empty()) return;

    const std::string why = in_use_ ? fmt::format("the wheel of {} holds no compiled module", project.string())
                            : is_python_project(project)
                                ? fmt::format("{} declares no extension to build", project.string())
                                : fmt::format("{} has no pyproject.toml or setup.py", project.string());
    std::vector<std::string> packages;
    for (const Path& package : packages_under(project)) packages.push_back(package.lexically_relative(project));
    if (!packages.empty()) {
        listener_(warning("build.no-project", fmt::format("--build has made no module: {}", why),
                          fmt::format("choose a package in it with --project: {}", first_few(packages))));
    } else {
        listener_(
            Message{fmt::format("--build applies only to what the program compiles as it runs: {}. To build another "
                                "folder, give --project; for any other build, run `pycudadbg build -- COMMAND`.\n",
                                why)});
    }
}

void ModuleRedirect::on_report(const RuntimeReport& report) {
    report_run_time_builds();
    if (!load_check_) return;
    if (report.is<protocol::PythonStarted>()) load_check_->on_python_started(report.pid);
    if (report.is<protocol::LibraryOpened>()) load_check_->on_library_opened(report.pid, report.library);
}

void ModuleRedirect::on_exit() {
    if (load_check_) load_check_->on_exit();
    load_check_.reset();
}

void ModuleRedirect::inject_into(Environment& environment) const {
    if (in_use_) environment.set(protocol::modules_variable, in_use_->build.modules);
    if (!run_time_shims_) return;
    environment.set("TORCH_EXTENSIONS_DIR", store_.torch_extensions());
    run_time_shims_->inject_into(environment);
}

void ModuleRedirect::report_run_time_builds() {
    if (!run_time_shims_) return;
    for (const JournalEntry& entry : run_time_shims_->take_new_entries()) {
        if (entry.kind == JournalEntry::Kind::refused) listener_(run_time_shims_->refusal(entry.source, entry.text));
        if (entry.kind == JournalEntry::Kind::started) {
            listener_(Message{fmt::format("Compiling {} for debugging\n", run_time_shims_->name_of(entry.source))});
        }
    }
}

void ModuleRedirect::decide_on_use() {
    if (!in_use_) {
        if (const auto other = store_.build_of_another_interpreter(); other && !run_time_shims_) listener_(*other);
    } else if (in_use_->build.names.empty()) {
        in_use_.reset();
    } else if (const auto stale = staleness_of(in_use_->build, request_.project)) {
        listener_(*stale);
        in_use_.reset();
    } else {
        load_check_.emplace(in_use_->build, listener_);
    }
}

}  // namespace pycudadbg::core
