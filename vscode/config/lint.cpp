#include "vscode/config/lint.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/process/environment.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::vscode {
namespace {

std::string text_at(const Json& entry, const char* key) {
    return entry.is_object() && entry.contains(key) && entry[key].is_string() ? entry[key].get<std::string>() : "";
}

bool adds_symbols_at_no_address(const Json& value) {
    if (value.contains("text")) return adds_symbols_at_no_address(value["text"]);  // Not its description.
    if (value.is_structured()) return std::any_of(value.begin(), value.end(), adds_symbols_at_no_address);
    const std::string text = value.is_string() ? value.get<std::string>() : "";
    const auto at = text.find("add-symbol-file ");
    if (at == std::string::npos) return false;
    const auto words = core::split(std::string_view(text).substr(at), ' ');
    return std::ranges::none_of(words, [](std::string_view word) {
        return word.starts_with("0x") || word == "-o" || word == "-s" ||
               (word.starts_with('$') && !word.starts_with("${"));
    });
}

// As "python3.12" is one of "python".
bool is_named(const std::string& path, std::string_view program) {
    const std::string name = path.substr(path.find_last_of("/\\") + 1);
    return name.starts_with(program) && name.find_first_not_of("0123456789.t", program.size()) == std::string::npos;
}

// False if only VS Code can tell.
bool is_missing(std::string program, const core::Path& workspace) {
    const auto environment = core::Environment::current();
    program = core::replace_all(core::replace_all(program, "${workspaceFolder}", workspace.native()), "${userHome}",
                                environment.get("HOME"));
    return !program.empty() && !core::contains(program, "${") && !environment.find_program(program, workspace);
}

// Each key, with what it names.
std::vector<std::pair<std::string, std::string>> missing_programs(const Json& entry, const core::Path& workspace) {
    std::vector<std::pair<std::string, std::string>> missing;
    if (entry.contains("pipeTransport")) return missing;  // Its paths are on another machine.
    for (const std::string key : {"python", "pythonPath", "program", "miDebuggerPath", "debuggerPath"}) {
        const Json& holder = entry.contains("linux") && entry["linux"].contains(key) ? entry["linux"] : entry;
        const Json value = holder.contains(key) ? holder[key] : Json();
        const Json first = value.is_array() && !value.empty() ? value.front() : value;
        const std::string path = first.is_string() ? first.get<std::string>() : "";
        if ((key != "program" || is_named(path, "python")) && is_missing(path, workspace))
            missing.emplace_back(key, path);
    }
    return missing;
}

}  // namespace

bool is_for_another_machine(const Json& value, const core::Path& workspace) {
    if (value.is_structured())
        return std::any_of(value.begin(), value.end(),
                           [&](const Json& each) { return is_for_another_machine(each, workspace); });
    const std::string text = value.is_string() ? value.get<std::string>() : "";
    if (core::contains(text, "libpycudadbg-") || core::contains(text, "/.pycudadbg/build-")) return true;
    const auto programs = {"python", "gdb", "cuda-gdb", "pycudadbg"};
    return core::contains(text, "/") &&
           std::ranges::any_of(programs, [&](const char* name) { return is_named(text, name); }) &&
           is_missing(text, workspace);
}

std::vector<core::Finding> lint_configurations(const Json& configurations, const core::Path& workspace) {
    std::set<std::string> names;
    for (const Json& entry : configurations) names.insert(text_at(entry, "name"));
    std::vector<core::Finding> findings;
    for (const Json& entry : configurations) {
        const auto broken = [&](const std::string& what, std::string remedy) {
            findings.push_back(core::warning("vscode.broken-entry",
                                             fmt::format("the entry \"{}\" {}", text_at(entry, "name"), what),
                                             std::move(remedy)));
        };
        if (text_at(entry, "type") == "python") broken("has the deprecated type `python`", "change it to `debugpy`");
        for (const auto& [key, path] : missing_programs(entry, workspace)) {
            broken(fmt::format("has {} {}, which is not here to run", key, path),
                   "correct the path, or use one of pycudadbg's entries");
        }
        if (adds_symbols_at_no_address(entry)) {
            broken("runs `add-symbol-file` with no address, which puts the symbols in the wrong place",
                   "delete that command: gdb reads a library's symbols as it loads");
        }
        for (const char* key : {"pythonLaunchName", "cppAttachName"}) {
            const std::string name = text_at(entry, key);
            if (name.empty() || names.contains(name)) continue;
            broken(fmt::format("has {} \"{}\", and no entry has that name", key, name),
                   "give the name of an entry in this file");
        }
    }
    return findings;
}

}  // namespace pycudadbg::vscode
