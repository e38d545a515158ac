#include "core/build/project_build.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/build/build_runner.hpp"
#include "core/build/failure_report.hpp"
#include "core/build/incremental.hpp"
#include "core/build/observed_inputs.hpp"
#include "core/build/project.hpp"
#include "core/build/shims.hpp"
#include "core/build/staged_modules.hpp"
#include "core/ptrace/file_call_tracer.hpp"
#include "core/stack/user_code.hpp"
#include "core/util/at_exit.hpp"
#include "core/util/own_files.hpp"
#include "core/util/text.hpp"
#include "runtime/shared/build_tools.hpp"

namespace pycudadbg::core {
namespace {

// So that `run --build`, from another shell, builds the same thing.
BuildChoices with_build_variables(const BuildRequest& request) {
    const Environment steering = request.environment.only(
        {"CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CUDACXX", "CUDAFLAGS", "CUDAARCHS", "CUDA_HOME",
         "NVCC_*", "TORCH_CUDA_ARCH_LIST", "FORCE_CUDA", "USE_*", "CMAKE_ARGS", "SKBUILD_*"});
    BuildChoices choices = request.choices;
    std::set<std::string> variables(choices.variables.begin(), choices.variables.end());
    for (const std::string& assignment : steering.assignments()) variables.insert(assignment);
    choices.variables.assign(variables.begin(), variables.end());
    return choices;
}

// Tools keep their scratch files and caches where the user has told them to, in the project too.
std::vector<Path> scratch_folders(const Environment& environment) {
    std::vector<Path> folders = {"/tmp"};
    for (const char* name :
         {"TMPDIR", "XDG_CACHE_HOME", "CCACHE_DIR", "SCCACHE_DIR", "CARGO_HOME", "PIP_CACHE_DIR", "UV_CACHE_DIR"}) {
        if (const Path folder = environment.get(name); folder.is_absolute()) folders.push_back(resolved(folder));
    }
    for (const char* name : {".cache", ".ccache", ".cargo"})
        folders.push_back(resolved(Path(environment.get("HOME")) / name));
    return folders;
}

class ProjectBuild {
public:
    ProjectBuild(const BuildRequest& request, const BuildListener& listener)
        : request_(request),
          listener_(listener),
          store_(request.project, request.python),
          records_(store_.object_records()),
          supervisor_([this] { folder_.remove(); }, request.is_cancelled),
          shims_(folder_, {.only = request.choices.only,
                           .project = request.project,
                           .source_copy = store_.source_copy(),
                           .object_records = store_.object_records()}) {}

    DebugBuild run() {
        store_.create();
        const Descriptor lock = wait_for_lock();
        listener_(Message{fmt::format("Building {} for {}\n", request_.project.string(), request_.python.string())});
        SourceCopy source_copy(store_.source_copy(), store_.source_copy_index(), is_watched_);
        const AtExit clean_up([&] {
            source_copy.put_sources_away();
            store_.remove_unused_modules();
        });

        DebugBuild build{request_.python, request_.project, {}, choices_};
        if (is_watched_) build.environment = digests_of(request_.environment);
        for (bool is_done = false; !is_done;) is_done = attempt(source_copy, build);

        const auto records = records_.all();
        const ModuleTable table = inspect_modules(build.modules);
        for (const ModuleReport& module : table.modules) build.names.push_back(module.name);
        store_.publish(build);
        if (!table.modules.empty()) listener_(table);
        report_shortfalls(records, table);
        return build;
    }

private:
    Descriptor wait_for_lock() {
        auto lock = store_.try_lock();
        if (!lock) listener_(Message{"Waiting for another build of this project to end\n"});
        if (!supervisor_.wait_until([&] { return lock || (lock = store_.try_lock()); }))
            throw FatalError(interruption());
        return std::move(*lock);
    }

    // False if it has shown that another is needed.
    bool attempt(SourceCopy& source_copy, DebugBuild& build) {
        auto kept = bring_up_to_date(store_, source_copy, shims_.settings(), store_.take_last_attempt(), build);
        build.modules = store_.new_modules_folder();
        const auto status = make_wheel(source_copy, build.modules);
        const bool has_succeeded = status && status->code == 0;
        if (has_succeeded) discard_unused_objects(store_);

        const Observations seen{store_, source_copy, records_.all(), load_accesses(watch_folder_), build.modules};
        const bool has_shadowed_objects = discard_shadowed_objects(store_, source_copy, kept);
        build.inputs = inputs_from(seen, std::move(kept));
        std::vector<std::string> refused;
        bool has_more_to_copy = false;
        bool has_new_neighbours = false;
        for (const Access& access : seen.accesses) {
            const bool was_missed = access.kind <= Access::Kind::read && access.stamp.empty();
            if (was_missed && source_copy.add_neighbour_at(access.path)) has_new_neighbours = true;
            if (access.kind != Access::Kind::refused_write || contains(access.path.native(), "/__pycache__")) continue;
            if (source_copy.copy_from_now_on(access.path)) has_more_to_copy = true;
            refused.push_back(relative_if_inside(access.path, request_.project));
        }
        DebugBuild remembered = build;
        // Whatever the build made of the refusal, or of what it missed, must not be kept.
        if ((!refused.empty() || has_new_neighbours) && remembered.environment) remembered.environment->clear();
        store_.save_last_attempt(remembered);

        if (!status) throw FatalError(interruption());
        if (has_more_to_copy)
            listener_(Message{fmt::format("  copying {}, which the build writes\n", first_few(refused))});
        if (has_more_to_copy || has_new_neighbours || has_shadowed_objects) return false;
        if (!refused.empty()) listener_(refusal_of_writes(refused));
        if (!has_succeeded) throw FatalError(explain_failed_build(*status, shims_, store_.log(), listener_));
        link_python_files(build.modules, source_copy.originals());
        return true;
    }

    // Nothing if it is interrupted.
    std::optional<ExitStatus> make_wheel(const SourceCopy& source_copy, const Path& modules) {
        const Path source_folder = source_copy.copy_of(request_.project);
        Command command{request_.python,
                        {own_file("make_wheel.py"), "--modules", modules, "--work", store_.backend_folder(),
                         "--requirements", store_.requirements(), "--journal", shims_.journal_file()},
                        request_.environment,
                        source_folder};
        for (const std::string& setting : request_.choices.config_settings)
            command.arguments.push_back("--setting=" + setting);
        // As if its environment were active; and with nothing written to that.
        command.environment.set("PATH", request_.python.parent_path().string() + ':' + command.environment.get("PATH"));
        command.environment.set("PYTHONDONTWRITEBYTECODE", "1");
        command.environment.set("PYTHONUNBUFFERED", "1");
        command.environment.set("PWD", source_folder);
        shims_.inject_into(command.environment);

        // Or git, finding no repository in the copy, would go on to the one around it.
        command.environment.append("GIT_CEILING_DIRECTORIES", store_.source_copy().native());
        // In its direct mode ccache misses a new header that comes before an old one.
        command.environment.set("CCACHE_NODIRECT", "1");
        if (is_watched_) put_under_watch(command, source_copy);
        return supervisor_.run(command, create_output_file(store_.log()), [this] { show_progress(); });
    }

    void put_under_watch(Command& command, const SourceCopy& source_copy) const {
        WatchSettings settings{store_.source_copy(), source_copy.extent(), scratch_folders(request_.environment)};
        settings.writable.push_back(store_.folder());
        settings.save_in(watch_folder_);
        command.environment.set("PYCUDADBG_ACCESSES", accesses_file_in(watch_folder_));
        command.environment.append("LSAN_OPTIONS", "detect_leaks=0");  // It needs ptrace itself, and would end a tool.
        const Path program = std::exchange(command.program, own_file(build_tools::shim_name));
        command.arguments.insert(command.arguments.begin(), {watch_folder_, program});
    }

    void show_progress() {
        for (const JournalEntry& entry : shims_.take_new_entries()) {
            if (entry.kind == JournalEntry::Kind::note) listener_(Message{entry.text + '\n'});
            if (entry.kind == JournalEntry::Kind::started) {
                const bool is_left_out = !shims_.settings().wants_debug(entry.source);
                listener_(Message{fmt::format("  compiling {}{}\n", shims_.name_of(entry.source),
                                              is_left_out ? " (optimised)" : "")});
            }
        }
    }

    // From the records, so that it covers the files that this build did not have to compile.
    void report_shortfalls(const std::vector<ObjectRecord>& records, const ModuleTable& table) const {
        std::vector<Path> sources;
        std::vector<std::string> strays;
        bool is_meant_to_be_whole = choices_.only.empty();
        for (const ObjectRecord& record : records) {
            if (!record.source.empty() && !is_file(record.source)) continue;  // It was a test of the compiler.
            if (!record.source.empty()) sources.push_back(record.source);
            if (is_file(record.output.file) && !store_.holds(record.output.file))
                strays.push_back(resolved(record.output.file));
            if (record.refusal.empty()) continue;
            listener_(shims_.refusal(record.source.empty() ? record.output.file : record.source, record.refusal));
            is_meant_to_be_whole = false;
        }
        shims_.report_unmatched_globs(sources, listener_);
        if (!strays.empty())
            listener_(debug_objects_left("the build writes outside the project, so debug code is now in " +
                                         first_few(strays)));
        for (const ModuleReport& module : table.modules) {
            if (!is_meant_to_be_whole || module.is_debug_build()) continue;
            listener_(warning(
                "build.prebuilt-code",
                fmt::format("{} holds code that is no debug build, from a prebuilt library or from another compiler "
                            "than gcc, clang and nvcc",
                            module.name),
                "if it is yours, delete the library or object that it comes from, build that with `pycudadbg build "
                "-- COMMAND`, or give its compiler debug flags"));
        }
    }

    static Finding refusal_of_writes(const std::vector<std::string>& files) {
        return warning(
            "build.write-refused",
            fmt::format("the build tried to write {} itself, not its copy, and was refused", first_few(files)),
            "make it use paths relative to its own files, or let it write there with `pycudadbg build -- COMMAND`");
    }

    static Finding interruption() {
        return error("build.interrupted", "the build was interrupted", "build again; it goes on from where it was");
    }

    const BuildRequest& request_;
    const BuildListener& listener_;
    BuildChoices choices_ = with_build_variables(request_);
    Store store_;
    ObjectRecords records_;
    PrivateFolder folder_;
    Path watch_folder_ = folder_.reserve("watch").parent_path();
    bool is_watched_ = can_trace_file_calls();
    BuildRunner supervisor_;
    Shims shims_;
};

}  // namespace

DebugBuild build_project(const BuildRequest& request, const BuildListener& listener) {
    if (!is_python_project(request.project)) {
        throw FatalError(
            error("build.no-project", fmt::format("{} has no pyproject.toml or setup.py", request.project.string()),
                  "name the folder that has one, or run any other build with `pycudadbg build -- COMMAND`"));
    }
    try {
        return ProjectBuild(request, listener).run();
    } catch (const std::filesystem::filesystem_error& problem) {
        throw FatalError(cannot_write(problem));
    }
}

Environment with_variables_of(const BuildChoices& choices, Environment environment) {
    for (const std::string& variable : choices.variables) {
        const std::string name = variable.substr(0, variable.find('='));
        if (!environment.has(name)) environment.set(name, variable.substr(name.size() + 1));
    }
    return environment;
}

DebugBuild update_project(BuildRequest request, const BuildListener& listener) {
    auto current = Store(request.project, request.python).use_current();
    if (current) request.choices = current->build.choices;
    request.environment = with_variables_of(request.choices, std::move(request.environment));
    for (std::string& variable : request.choices.variables) {
        const std::string name = variable.substr(0, variable.find('='));
        variable = name + '=' + request.environment.get(name);
    }
    if (current) {
        const auto reason = reason_to_rebuild(current->build, request.project, request.environment);
        if (!reason) return std::move(current->build);
        listener(Message{fmt::format("The debug build may be out of date: {}\n", *reason)});
        current.reset();
    }
    return build_project(request, listener);
}

}  // namespace pycudadbg::core
