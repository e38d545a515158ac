#include "core/build/project_build.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/at_exit.hpp"
#include "core/build/failure_report.hpp"
#include "core/build/mirror.hpp"
#include "core/build/object_record.hpp"
#include "core/build/project.hpp"
#include "core/build/shims.hpp"
#include "core/build/staged_modules.hpp"
#include "core/own_files.hpp"
#include "core/process/supervisor.hpp"
#include "core/text.hpp"

namespace pycudadbg::core {
namespace {

class ProjectBuild {
public:
    ProjectBuild(const BuildRequest& request, const BuildListener& listener)
        : request_(request),
          listener_(listener),
          store_(request.project, request.python),
          records_(store_.object_records()),
          supervisor_([this] { folder_.remove(); }),
          shims_(folder_, {.only = request.choices.only,
                           .project = request.project,
                           .mirror = store_.mirror(),
                           .object_records = store_.object_records()}) {}

    DebugBuild run() {
        store_.create();
        const Descriptor lock = wait_for_lock();
        listener_(Message{fmt::format("Building {} for {}\n", request_.project.string(), request_.python.string())});
        Mirror mirror(store_.mirror(), store_.mirror_index());
        const AtExit clean_up([&] {
            mirror.put_sources_away();
            store_.remove_unused_modules();
        });
        prepare(mirror);

        DebugBuild build{request_.python, request_.project, store_.new_modules_folder(), request_.choices};
        make_wheel(mirror.copy_of(request_.project), build.modules);
        link_python_files(build.modules, mirror.originals());

        const auto records = records_.all();
        const ModuleTable table = inspect_modules(build.modules, report_on_sources(records));
        for (const ModuleReport& module : table.modules) build.names.push_back(module.name);
        build.inputs = inputs_of(records, mirror);
        store_.publish(build);
        if (!table.modules.empty()) listener_(table);
        return build;
    }

private:
    Descriptor wait_for_lock() {
        auto lock = store_.try_lock();
        if (!lock) listener_(Message{"Waiting for another build of this project to end\n"});
        if (!supervisor_.wait_until([&] { return lock || (lock = store_.try_lock()); })) throw Failure(interruption());
        return std::move(*lock);
    }

    void prepare(Mirror& mirror) const {
        if (mirror.is_new()) {
            std::filesystem::remove_all(store_.backend_folder());
            std::filesystem::remove_all(store_.object_records());
        }
        mirror.update(request_.project);
        std::filesystem::create_directories(store_.object_records());

        // setuptools packs whatever an earlier build left here, files that the user has deleted too.
        for (const Path& entry : list_folder(mirror.copy_of(request_.project) / "build")) {
            const std::string name = entry.filename();
            if (name.starts_with("lib.") || name.starts_with("bdist.")) std::filesystem::remove_all(entry);
        }
        auto records = records_.all();
        const auto discard_if_outdated = [&](const ObjectRecord& record) {
            const bool is_as_wanted =
                record.source.empty() || record.wanted_debug == shims_.settings().wants_debug(record.source);
            if (is_as_wanted && record.is_current()) return false;
            records_.discard(record);
            return true;
        };
        // What was linked from a discarded object is outdated in turn.
        while (std::erase_if(records, discard_if_outdated) > 0) {
        }
    }

    void make_wheel(const Path& source_folder, const Path& modules) {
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

        const auto status = supervisor_.run(command, create_output_file(store_.log()), [this] { show_progress(); });
        if (!status) throw Failure(interruption());
        if (status->code != 0) throw Failure(explain_failed_build(*status, shims_, store_.log(), listener_));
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
    [[nodiscard]] std::vector<Path> report_on_sources(const std::vector<ObjectRecord>& records) const {
        std::vector<Path> sources;
        for (const ObjectRecord& record : records) {
            if (!record.source.empty() && !is_file(record.source)) continue;  // It was a test of the compiler.
            if (!record.source.empty()) sources.push_back(record.source);
            if (!record.refusal.empty()) {
                listener_(shims_.refusal(record.source.empty() ? record.output.file : record.source, record.refusal));
            }
        }
        shims_.report_unmatched_globs(sources, listener_);
        return sources;
    }

    [[nodiscard]] std::vector<Fingerprint> inputs_of(const std::vector<ObjectRecord>& records,
                                                     const Mirror& mirror) const {
        std::set<Path> read;
        for (const ObjectRecord& record : records) {
            for (const Fingerprint& input : record.inputs) read.insert(input.file);
        }
        std::map<Path, Fingerprint> inputs;
        for (const Path& name : read) {
            const Path file = resolved(name);
            const bool is_generated = is_inside(file, store_.mirror().parent_path());
            if (const auto original = mirror.original(shims_.settings().original_of(file)); original && is_generated) {
                inputs.emplace(original->file, *original);
            } else if (!is_generated && is_file(file)) {
                inputs.emplace(file, Fingerprint{file, stamp_of(file)});
            }
        }
        // Where the shims do not know what was read, any source may have been.
        const bool knows_all = !records.empty() && std::ranges::all_of(records, &ObjectRecord::knows_headers);
        for (const Fingerprint& original : mirror.originals()) {
            if (steers_build(original.file) || (!knows_all && is_compiled_source(original.file)))
                inputs.emplace(original.file, original);
        }
        std::vector<Fingerprint> list;
        list.reserve(inputs.size());
        for (auto& input : inputs) list.push_back(std::move(input.second));
        return list;
    }

    static Finding interruption() {
        return error("build.interrupted", "the build was interrupted", "build again; it goes on from where it was");
    }

    const BuildRequest& request_;
    const BuildListener& listener_;
    Store store_;
    ObjectRecords records_;
    PrivateFolder folder_;
    Supervisor supervisor_;
    Shims shims_;
};

}  // namespace

DebugBuild build_project(const BuildRequest& request, const BuildListener& listener) {
    if (!is_python_project(request.project)) {
        throw Failure(error("build.no-project",
                            fmt::format("{} has no pyproject.toml or setup.py", request.project.string()),
                            "name the folder that has one, or run any other build with `pycudadbg build -- COMMAND`"));
    }
    try {
        return ProjectBuild(request, listener).run();
    } catch (const std::filesystem::filesystem_error& problem) {
        throw Failure(cannot_write(problem));
    }
}

}  // namespace pycudadbg::core
