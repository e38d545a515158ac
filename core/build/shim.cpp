#include "core/build/shim.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "core/build/shimmed_compiler.hpp"
#include "core/process/child.hpp"
#include "core/util/text.hpp"
#include "runtime/shared/build_tools.hpp"

namespace pycudadbg::core {
namespace {

using build_tools::Tool;

// So that neither the tool nor those that it calls come back here, or pay for the hook. Returns the shim's folder.
Path unhook() {
    const Environment environment = Environment::current();
    const std::string auditors = environment.get("LD_AUDIT");
    auto others = split(auditors, ':');
    std::erase_if(others, [](std::string_view library) { return library.ends_with(build_tools::hook_name); });
    setenv("LD_AUDIT", join(others, ":").c_str(), 1);
    unsetenv(build_tools::folder_variable);
    setenv(build_tools::compiling_variable, "1", 1);
    return environment.get(build_tools::folder_variable);
}

Tool tool_at(const Path& path) {
    const Tool by_name = build_tools::tool_named(path.native());
    return by_name != Tool::none ? by_name : build_tools::tool_named(resolved(path).native());
}

// Stripping in place becomes nothing, and stripping into another file a copy.
bool pretend_to_strip(const Words& arguments) {
    Path input;
    Path output;
    for (const Argument& argument : parse_arguments(Dialect::strip, expand_response_files(arguments))) {
        if (argument.role == Role::builds_nothing) return false;
        if (argument.role == Role::operand) input = argument.value;
        if (argument.role == Role::output) output = argument.value;
    }
    if (!is_file(input)) return false;
    if (!output.empty() && resolved(output) != resolved(input)) {
        std::filesystem::copy_file(input, output, std::filesystem::copy_options::overwrite_existing);
    }
    return true;
}

// ccache must see the debug flags, or it would answer with a release object, or file ours as one.
std::optional<CompilerCommand> command_behind_ccache(const Path& ccache, const Words& arguments) {
    auto compiler = std::ranges::find_if(arguments, [](const std::string& word) { return !contains(word, "="); });
    if (compiler == arguments.end() || compiler->starts_with('-')) return std::nullopt;
    const Dialect dialect = tool_at(*compiler) == Tool::nvcc ? Dialect::nvcc : Dialect::gcc;
    ++compiler;
    return CompilerCommand{ccache, dialect, {compiler, arguments.end()}, {arguments.begin(), compiler}};
}

// Nothing if the command is to run as it is.
std::optional<int> stand_in(const Path& tool, const Words& arguments, const Path& folder) {
    const auto settings = ShimSettings::load_from(folder);
    if (!settings || !(settings->within.empty() || is_inside(resolved("."), settings->within))) return std::nullopt;

    const auto without_stripping = [&](Dialect dialect) {
        const Words expanded = expand_response_files(arguments);
        const Words kept = without_harmful_flags(dialect, expanded, Treatment::keep_optimized);
        return kept == expanded ? arguments : kept;
    };
    std::optional<CompilerCommand> command;
    switch (tool_at(tool)) {
        case Tool::gcc: command = {tool, Dialect::gcc, arguments}; break;
        case Tool::nvcc: command = {tool, Dialect::nvcc, arguments}; break;
        case Tool::ccache: command = command_behind_ccache(tool, arguments); break;
        case Tool::linker: become(tool, without_stripping(Dialect::linker));
        case Tool::objcopy: become(tool, without_stripping(Dialect::objcopy));
        case Tool::strip: return pretend_to_strip(arguments) ? std::optional(0) : std::nullopt;
        case Tool::none: break;
    }
    return command ? compile_for_debugging(*command, *settings, folder) : std::nullopt;
}

}  // namespace

int run_shim(const Path& tool, const Words& arguments) {
    const Path folder = unhook();
    try {
        if (const auto status = stand_in(tool, arguments, folder)) return *status;
    } catch (const std::exception& problem) {
        // Most likely the disk is full. Running the original would pass release code off as debug code.
        write_all(STDERR_FILENO, fmt::format("pycudadbg: error: {}\n", problem.what()));
        return EXIT_FAILURE;
    }
    become(tool, arguments);
}

}  // namespace pycudadbg::core
