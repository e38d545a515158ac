#include "vscode/lint.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/text.hpp"

namespace pycudadbg::vscode {
namespace {

std::string text_at(const Json& entry, const char* key) {
    return entry.is_object() && entry.contains(key) && entry[key].is_string() ? entry[key].get<std::string>() : "";
}

bool adds_symbols_at_no_address(const Json& value) {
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

}  // namespace

bool names_missing_program(const Json& value, const core::Path& workspace) {
    static constexpr auto programs = std::to_array<std::string_view>({"python", "gdb", "cuda-gdb", "pycudadbg"});
    if (!value.is_string()) return false;
    const std::string path = core::replace_all(value.get<std::string>(), "${workspaceFolder}", workspace.native());
    const std::string name = path.substr(path.find_last_of("/\\") + 1);
    const bool is_absolute = path.starts_with('/') || (path.size() > 2 && path[1] == ':');
    return is_absolute && !core::contains(path, "${") && core::starts_with_any(name, programs) &&
           !name.ends_with(".py") && !std::filesystem::exists(path);
}

std::vector<core::Finding> lint_configurations(const Json& configurations, const core::Path& workspace) {
    std::vector<core::Finding> findings;
    for (const Json& entry : configurations) {
        const auto broken = [&](const std::string& what, std::string remedy) {
            findings.push_back(core::warning("vscode.broken-entry",
                                             fmt::format("the entry \"{}\" {}", text_at(entry, "name"), what),
                                             std::move(remedy)));
        };
        if (text_at(entry, "type") == "python") broken("has the deprecated type `python`", "change it to `debugpy`");
        for (const char* key : {"python", "pythonPath", "program", "miDebuggerPath", "debuggerPath"}) {
            if (!names_missing_program(text_at(entry, key), workspace)) continue;
            broken(fmt::format("has {} {}, which does not exist here", key, text_at(entry, key)),
                   "correct the path, or use one of pycudadbg's entries");
        }
        if (adds_symbols_at_no_address(entry)) {
            broken("runs `add-symbol-file` with no address, which puts the symbols in the wrong place",
                   "delete that command: gdb reads a library's symbols as it loads");
        }
        for (const char* key : {"pythonLaunchName", "cppAttachName"}) {
            const std::string name = text_at(entry, key);
            const auto has_that_name = [&](const Json& other) { return text_at(other, "name") == name; };
            if (name.empty() || std::any_of(configurations.begin(), configurations.end(), has_that_name)) continue;
            broken(fmt::format("has {} \"{}\", and no entry has that name", key, name),
                   "give the name of an entry in this file");
        }
    }
    return findings;
}

}  // namespace pycudadbg::vscode
