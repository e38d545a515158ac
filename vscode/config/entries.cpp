#include "vscode/config/entries.hpp"

#include <fmt/core.h>

#include <set>

#include "core/binary/debug_file_locator.hpp"
#include "core/binary/device_names.hpp"
#include "core/build/project.hpp"
#include "core/doctor/debuggers.hpp"
#include "core/python/survey.hpp"
#include "core/util/own_files.hpp"
#include "core/util/text.hpp"
#include "runtime/shared/protocol.hpp"
#include "vscode/config/invocation.hpp"

namespace pycudadbg::vscode {
namespace {

using core::Path;
using Kind = core::Target::Kind;

Json read_template(const std::string& name) {
    return Json::parse(core::read_file(core::own_file("vscode/" + name)).value_or(""));
}

// "@name@" stands for a value. A key whose value is null is left out, and in a list a list is spliced in.
Json filled(const Json& pattern, const Json& values) {
    if (pattern.is_string()) {
        const auto& text = pattern.get_ref<const std::string&>();
        return text.starts_with('@') ? values.at(text.substr(1, text.size() - 2)) : pattern;
    }
    if (!pattern.is_structured()) return pattern;
    Json result = pattern.is_array() ? Json::array() : Json::object();
    for (const auto& member : pattern.items()) {
        const Json value = filled(member.value(), values);
        if (result.is_object()) {
            if (!value.is_null()) result[member.key()] = value;
        } else if (value.is_array()) {
            result.insert(result.end(), value.begin(), value.end());
        } else {
            result.push_back(value);
        }
    }
    return result;
}

void require_utf8(const Json& values) {
    const auto spelt = [&](Json::error_handler_t on_invalid) { return values.dump(-1, ' ', false, on_invalid); };
    if (spelt(Json::error_handler_t::replace) == spelt(Json::error_handler_t::ignore)) return;
    throw core::FatalError(core::error(
        "usage.invalid", "a path, an argument or a variable is not UTF-8, which launch.json cannot hold", "rename it"));
}

std::string gdb_word(const std::string& text) {
    return '"' + core::replace_all(core::replace_all(text, "\\", "\\\\"), "\"", "\\\"") + '"';
}

class EntryWriter {
public:
    EntryWriter(const EntryOptions& options, const core::FindingSink& report)
        : options_(options),
          report_(report),
          project_(options.launch.project.empty() ? core::project_to_build(options.launch.folder)
                                                  : options.launch.project),
          invocation_(invocation_for(options.launch, options.workspace)) {}

    Entries write() {
        describe_program();
        const bool swaps = uses_debug_build();
        describe_environment(swaps);
        describe_options(swaps);
        describe_debuggers();
        describe_symbols();
        describe_kernel_paths();

        require_utf8(values_);
        const Json extensions = read_template("extensions.json");
        for (const Json& entry : filled(read_template("launch.json"), values_)) {
            if (entry["type"] == "cuda-gdb" && values_["cuda-gdb"].is_null()) continue;
            entries_.configurations.push_back(entry);
            if (entry["type"] == "pycudadbg") continue;  // It is in no marketplace.
            const Json& extension = extensions[entry["type"].get<std::string>()];
            auto& recommended = entries_.recommendations;
            if (std::count(recommended.begin(), recommended.end(), extension) == 0) recommended.push_back(extension);
        }
        if (has_extensions_) entries_.tasks = filled(read_template("tasks.json"), values_);
        return std::move(entries_);
    }

private:
    [[nodiscard]] std::string stored(const Path& path) const { return in_workspace(path, options_.workspace); }

    [[nodiscard]] bool uses_debug_build() const {
        if (options_.launch.debug_build == core::DebugBuildUse::never || !has_extensions_) return false;
        return options_.launch.debug_build == core::DebugBuildUse::build_first || store().use_current();
    }

    [[nodiscard]] core::Store store() const { return {project_, invocation_.python}; }

    void describe_program() {
        const auto subject_if = [&](Kind kind) {
            return invocation_.kind == kind ? Json(invocation_.subject) : Json();
        };
        std::vector<std::string> quoted;
        for (const std::string& word : invocation_.words()) quoted.push_back(quoted_for_gdb(word));
        // gdb cannot run a script, such as pyenv's shim.
        const Path binary = core::ElfFile::open(invocation_.python)
                                ? invocation_.python
                                : core::survey_python(invocation_.python, options_.launch.environment, {}).executable;
        values_.update({{"python", stored(binary)},
                        {"chosen python", stored(invocation_.python)},
                        {"folder", stored(options_.launch.folder)},
                        {"script", subject_if(Kind::script)},
                        {"module", subject_if(Kind::module)},
                        {"code", subject_if(Kind::code)},
                        {"interpreter flags",
                         invocation_.interpreter_flags.empty() ? Json() : Json(invocation_.interpreter_flags)},
                        {"arguments", invocation_.arguments},
                        {"quoted arguments", quoted},
                        {"argument string", core::join(quoted, " ")},
                        {"pycudadbg", stored(core::resolved("/proc/self/exe"))},
                        {"project", stored(project_)}});
    }

    // Our own type takes them as `run` does, so only what differs from the defaults is written.
    void describe_options(bool swaps) {
        const auto only_if = [](bool is_given, const Json& value) { return is_given ? value : Json(); };
        Json variables;
        for (const std::string& assignment : options_.variables)
            variables[assignment.substr(0, assignment.find('='))] = assignment.substr(assignment.find('=') + 1);
        Json symbols;
        for (const Path& file : options_.symbol_files) symbols.push_back(stored(core::resolved(file)));
        const std::string& debugger = options_.debugger;
        values_.update({{"named variables", variables},
                        {"named symbols", symbols},
                        {"named project", only_if(!options_.launch.project.empty(), stored(project_))},
                        {"named debugger", only_if(debugger != "auto",
                                                   core::contains(debugger, "/")
                                                       ? stored(std::filesystem::absolute(debugger).lexically_normal())
                                                       : debugger)},
                        {"builds", only_if(swaps, true)},
                        {"debug build", only_if(options_.launch.debug_build == core::DebugBuildUse::never, false)},
                        {"blocking", only_if(!options_.block_launches, false)}});
    }

    void describe_environment(bool swaps) {
        const std::vector<std::string_view> named(options_.variables.begin(), options_.variables.end());
        core::Environment environment =
            core::Environment::from({named.rbegin(), named.rend()});  // The last one counts.
        const auto add_to_list = [&](const std::string& name, const std::string& entry) {
            if (!environment.has(name) && options_.launch.environment.has(name))
                environment.set(name, "${env:" + name + "}");
            environment.append(name, entry);
        };
        if (swaps) {
            const Path hook = core::own_file("libpycudadbg-runtime.so");
            // LD_PRELOAD is cut at spaces, and the search path is not.
            const bool has_space = core::contains(hook.native(), " ");
            if (has_space) add_to_list("LD_LIBRARY_PATH", stored(hook.parent_path()));
            add_to_list("LD_PRELOAD", has_space ? hook.filename().string() : stored(hook));
            add_to_list("LD_AUDIT", stored(core::own_file("libpycudadbg-audit.so")));
            environment.set(protocol::modules_variable, stored(store().current_modules()));
        }
        // The task keeps the build from being stale.
        values_["task"] = swaps ? read_template("tasks.json").front()["label"] : Json();

        values_.update({{"environment", Json::object()},
                        {"environment list", Json::array()},
                        {"environment commands", Json::array()}});
        if (options_.block_launches && !environment.has("CUDA_LAUNCH_BLOCKING"))
            values_["environment commands"].push_back("set environment CUDA_LAUNCH_BLOCKING=1");
        for (const std::string& assignment : environment.assignments()) {
            require_one_line(assignment);
            const std::string name = assignment.substr(0, assignment.find('='));
            values_["environment"][name] = environment.get(name);
            values_["environment list"].push_back({{"name", name}, {"value", environment.get(name)}});
            values_["environment commands"].push_back("set environment " + assignment);
        }
    }

    void describe_debuggers() {
        core::PrivateFolder folder;
        std::map<bool, Path> by_is_cuda;
        std::optional<core::Finding> problem;
        for (const std::string& name : {options_.debugger, std::string("gdb"), std::string("cuda-gdb")}) {
            if (name == "auto") continue;
            auto outcome = core::find_debugger(name, options_.launch.environment, folder);
            if (const auto* debugger = std::get_if<core::DebuggerProgram>(&outcome)) {
                by_is_cuda.emplace(debugger->is_cuda, debugger->path);
            } else if (!problem && (name == options_.debugger || name == "gdb")) {
                problem = std::get<core::Finding>(std::move(outcome));
                if (name != "gdb" && name != "cuda-gdb") throw core::FatalError(*problem);
            }
        }
        // Entries for one that is asked for are written in the hope that it will be installed in the usual place.
        const bool lacks_asked =
            options_.debugger == "cuda-gdb" && by_is_cuda.emplace(true, "/usr/local/cuda/bin/cuda-gdb").second;
        if (problem && (lacks_asked || by_is_cuda.empty()))
            report_(core::warning(problem->code, problem->cause, problem->remedy));
        values_["cuda-gdb"] = by_is_cuda.contains(true) ? Json(stored(by_is_cuda[true])) : Json();
        values_["gdb"] = stored(by_is_cuda.empty() ? "/usr/bin/gdb" : by_is_cuda.begin()->second);
    }

    // An entry cannot know a load address, but gdb itself looks for a stripped library's build id.
    void describe_symbols() {
        const Path folder = options_.workspace / core::state_folder_name / "symbols";
        for (const auto& file : core::DebugFileLocator(options_.symbol_files, project_, report_).known_files()) {
            const std::string id = file->build_id();
            if (id.size() > 2)
                entries_.symbol_links.emplace(folder / ".build-id" / id.substr(0, 2) / (id.substr(2) + ".debug"),
                                              file->path());
        }
        values_.update(
            {{"symbol commands", Json::array()}, {"symbol setup", Json::array()}, {"reload commands", Json::array()}});
        if (entries_.symbol_links.empty()) return;
        const std::string command = "set debug-file-directory /usr/lib/debug:" + stored(folder);
        values_["symbol commands"].push_back(command);
        values_["symbol setup"].push_back({{"text", command}});
        // Nsight sends its commands only after it has attached.
        values_["reload commands"] = {"nosharedlibrary", "sharedlibrary"};
    }

    // nvcc writes the bytes of a path that are not ASCII as escapes, and cuda-gdb looks for a folder of that name.
    void describe_kernel_paths() {
        std::set<Path, std::greater<>> folders;  // gdb takes the first rule that fits, so the deepest come first.
        core::for_each_file_under(project_, [&](const Path& file) {
            if (core::is_cuda_source(file)) folders.insert({project_, file.parent_path()});
        });
        Json& commands = values_["kernel path commands"] = Json::array();
        for (const Path& folder : folders) {
            const auto spelling = [](const Path& path) {
                return Path(core::device_spelling(path / "x")).parent_path();
            };
            const bool is_covered =
                folder != project_ && spelling(folder) == spelling(project_) / folder.lexically_relative(project_);
            if (is_covered || spelling(folder) == folder) continue;
            commands.push_back(
                fmt::format("set substitute-path {} {}", gdb_word(spelling(folder)), gdb_word(stored(folder))));
        }
    }

    const EntryOptions& options_;
    const core::FindingSink& report_;
    Path project_;
    Invocation invocation_;
    bool has_extensions_ = core::may_have_extensions(project_);
    Json values_ = Json::object();
    Entries entries_{Json::array(), Json::array(), Json::array(), {}};
};

}  // namespace

Entries entries_for(const EntryOptions& options, const core::FindingSink& report) {
    return EntryWriter(options, report).write();
}

}  // namespace pycudadbg::vscode
