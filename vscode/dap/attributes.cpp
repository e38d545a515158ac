#include "vscode/dap/attributes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/process/proc.hpp"
#include "core/process/ranks.hpp"
#include "core/util/text.hpp"
#include "vscode/dap/env_file.hpp"

namespace pycudadbg::vscode::dap {
namespace {

using Words = std::vector<std::string>;

core::FatalError wrong_attribute(std::string_view name, std::string_view expected) {
    return core::FatalError(core::error("dap.bad-attribute", fmt::format("\"{}\" must be {}", name, expected),
                                        "correct it in launch.json"));
}

template <class T>
T attribute(const Json& entry, const char* name, T fallback, std::string_view expected) {
    try {
        return entry.contains(name) && !entry[name].is_null() ? entry[name].get<T>() : fallback;
    } catch (const Json::exception&) {
        throw wrong_attribute(name, expected);
    }
}

std::string text_of(const Json& entry, const char* name, std::string fallback = "") {
    return attribute(entry, name, std::move(fallback), "a string");
}
bool flag_of(const Json& entry, const char* name, bool fallback) {
    return attribute(entry, name, fallback, "true or false");
}
Words words_of(const Json& entry, const char* name) { return attribute(entry, name, Words{}, "a list of strings"); }

core::Target target_of(const Json& entry) {
    using Kind = core::Target::Kind;
    std::vector<core::Target> named;
    for (const auto& [name, kind] :
         {std::pair{"program", Kind::script}, {"module", Kind::module}, {"code", Kind::code}}) {
        if (entry.contains(name)) named.push_back({kind, {text_of(entry, name)}, words_of(entry, "pythonArgs")});
    }
    if (named.size() != 1)
        throw wrong_attribute("program", "given, or else \"module\" or \"code\", but only one of them");
    std::ranges::copy(words_of(entry, "args"), std::back_inserter(named.front().words));
    return named.front();
}

core::Environment environment_of(const Json& entry, const core::Path& folder) {
    core::Environment environment = core::Environment::current();
    if (const std::string file = text_of(entry, "envFile"); !file.empty()) apply_env_file(folder / file, environment);
    const Json variables = entry.value("env", Json::object());
    for (const auto& variable : variables.items()) {
        const bool is_name = !variable.key().empty() && !core::contains(variable.key(), "=");
        if (!variables.is_object() || !is_name || variable.value().is_structured())
            throw wrong_attribute("env", "an object of names and strings");
        if (variable.value().is_null()) {
            environment.take(variable.key());
        } else {
            environment.set(variable.key(), variable.value().is_string() ? variable.value().get<std::string>()
                                                                         : variable.value().dump());
        }
    }
    if (environment.has("PWD")) environment.set("PWD", folder);
    return environment;
}

core::Invocation invocation_in(const Json& entry, const core::Path& folder) {
    core::Surroundings surroundings{text_of(entry, "python"), folder, {}, words_of(entry, "userCode")};
    const Json variables = entry.value("env", Json::object());
    for (const auto& variable : variables.items()) {
        if (variable.value().is_string())
            surroundings.variables.push_back(variable.key() + '=' + variable.value().get<std::string>());
    }
    return core::invocation_of(target_of(entry), surroundings);
}

gdb::JobOptions job_of(const Json& entry, const core::Path& folder) {
    gdb::JobOptions job{.program = core::ProcessId{},
                        .debugger = text_of(entry, "debugger", "auto"),
                        .user_code = words_of(entry, "userCode"),
                        .stop_at_start = flag_of(entry, "stopOnEntry", false),
                        .explains_unreached = false};
    if (!flag_of(entry, "justMyCode", true)) job.user_code.emplace_back("*.py");
    for (const std::string& file : words_of(entry, "symbols")) job.symbol_files.push_back(folder / file);
    if (const std::string log = text_of(entry, "log"); !log.empty()) job.log = folder / log;
    return job;
}

}  // namespace

Attributes launch_attributes(const Json& entry) {
    using Use = core::DebugBuildUse;
    const core::Path folder = core::resolved(text_of(entry, "cwd", "."));
    const std::string project = text_of(entry, "project");
    const std::string console = text_of(entry, "console", "internalConsole");
    if (console != "internalConsole" && console != "integratedTerminal" && console != "externalTerminal")
        throw wrong_attribute("console", "internalConsole, integratedTerminal or externalTerminal");

    Attributes attributes{job_of(entry, folder), flag_of(entry, "justMyCode", true),
                          console == "internalConsole" ? "" : console.substr(0, console.find('T')),
                          flag_of(entry, "noDebug", false)};
    if (const std::string ranks = text_of(entry, "ranks"); !ranks.empty())
        attributes.job.following.ranks = core::parse_ranks(ranks);
    attributes.job.block_launches = flag_of(entry, "blocking", true);
    const std::string capture = text_of(entry, "replay");
    if (!capture.empty()) attributes.job.replayed = core::read_capture(core::resolved(folder / capture));
    attributes.job.program = core::LaunchOptions{
        .target = capture.empty() ? target_of(entry) : core::Target{},
        .python = text_of(entry, "python"),
        .folder = folder,
        .environment = environment_of(entry, folder),
        .debug_build = !flag_of(entry, "debugBuild", true) ? Use::never
                       : flag_of(entry, "build", false)    ? Use::build_first
                                                           : Use::if_current,
        .project = project.empty() ? core::Path() : core::resolved(folder / project),
    };
    for (const std::string& line : words_of(entry, "allowNan"))
        attributes.job.nans.allowed_lines.push_back(gdb::parse_line(line, "\"allowNan\":", folder));
    if (capture.empty()) attributes.job.invocation = invocation_in(entry, folder);
    return attributes;
}

Attributes attach_attributes(const Json& entry) {
    // A picker gives a string.
    const Json id = entry.value("processId", Json());
    const int pid = core::parse_number<int>(id.is_string() ? id.get<std::string>() : id.dump()).value_or(0);
    if (pid <= 0) throw wrong_attribute("processId", "a process's id");
    Attributes attributes{job_of(entry, core::resolved(text_of(entry, "cwd", "."))),
                          flag_of(entry, "justMyCode", true)};
    attributes.job.program = core::process_of(core::ProcessId{pid});
    return attributes;
}

}  // namespace pycudadbg::vscode::dap
