#include "core/python/target.hpp"

#include <fmt/core.h>

#include <array>
#include <fstream>

#include "core/util/finding.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

std::optional<InterpreterChoice> first_default(const Environment& environment, const Path& folder) {
    const Path here = std::filesystem::current_path();
    const std::vector<InterpreterChoice> prefixes = {
        {environment.get("VIRTUAL_ENV"), "its venv is active"},
        {environment.get("CONDA_PREFIX"), "its conda environment is active"},
        {folder / ".venv", "it is in ./.venv"},
        {here / ".venv", "it is in ./.venv"}};
    for (const auto& [prefix, reason] : prefixes) {
        if (prefix.empty()) continue;
        if (const auto python = environment.find_program(prefix / "bin/python", here)) return {{*python, reason}};
    }
    if (const auto python = environment.find_program("python3", here))
        return {{*python, "it is the first python3 on PATH, and no environment is active"}};
    return std::nullopt;
}

std::optional<Path> default_interpreter(const Environment& environment, const Path& folder) {
    const auto choice = first_default(environment, folder);
    return choice ? std::optional(choice->path) : std::nullopt;
}

void require_script(const std::string& script, const Path& folder) {
    const Path path = folder / script;
    if (std::error_code ignored; script == "-" || std::filesystem::exists(path, ignored)) return;

    std::vector<std::string> neighbours;
    for (const Path& entry : list_folder(path.parent_path())) neighbours.push_back(entry.filename());
    const auto similar = nearest(path.filename().native(), neighbours);
    throw FatalError(error("launch.script-not-found", fmt::format("{} does not exist", path.string()),
                           similar ? fmt::format("did you mean {}?", Path(script).replace_filename(*similar).string())
                                   : "check the path; for a module use `-m NAME`, and for a command `-- COMMAND`"));
}

// The interpreter's folder comes first if the user chose it, and otherwise only makes up for a venv
// that was not activated.
Path find_command(const std::string& name, const std::string& interpreter_choice, const Environment& environment,
                  const Path& folder) {
    const auto interpreter = interpreter_choice.empty() ? default_interpreter(environment, folder)
                                                        : choose_interpreter(interpreter_choice, environment, folder);
    const auto on_path = environment.find_program(name, folder);
    const auto beside = interpreter && !contains(name, "/")
                            ? environment.find_program(interpreter->parent_path() / name, folder)
                            : std::nullopt;
    if (beside && (!on_path || !interpreter_choice.empty())) return *beside;
    if (on_path) return *on_path;
    throw FatalError(error("launch.command-not-found", fmt::format("there is no executable named {}", name),
                           "activate the environment that has it, or give its path"));
}

// By the path in a script's #! line.
std::optional<Path> interpreter_named_in(const Path& script) {
    std::array<char, 256> line{};
    std::ifstream(script).getline(line.data(), line.size());
    const std::string_view text(line.data());
    const Path program = text.starts_with("#!") ? split_word(trim(text.substr(2))).first : "";
    return program.filename().native().starts_with("python") && is_file(program) ? std::optional(program)
                                                                                 : std::nullopt;
}

}  // namespace

InterpreterChoice explain_interpreter(const std::string& choice, const Environment& environment, const Path& folder) {
    if (choice.empty()) {
        if (auto python = first_default(environment, folder)) return *python;
    } else if (const auto python = environment.find_program(choice, std::filesystem::current_path())) {
        return {*python, "--python names it"};
    }
    throw FatalError(error("python.not-found",
                           choice.empty() ? "no environment is active, there is no .venv, and python3 is not on PATH"
                                          : fmt::format("--python {} is not an executable file", choice),
                           "name the interpreter itself, as in `--python .venv/bin/python`"));
}

void require_folder(const Path& folder, std::string_view option) {
    if (is_folder(folder)) return;
    throw FatalError(error("launch.folder-not-found", fmt::format("{} is not a folder", folder.string()),
                           fmt::format("give {} a folder that exists", option)));
}

Command command_for(const Target& target, const std::string& interpreter_choice, const Environment& environment,
                    const Path& folder) {
    require_folder(folder, "--cwd");
    Command command{.program = {}, .arguments = target.words, .environment = environment, .folder = folder};
    if (target.kind == Target::Kind::command) {
        command.program = find_command(target.words.front(), interpreter_choice, environment, folder);
        command.arguments.erase(command.arguments.begin());
        return command;
    }

    command.program = choose_interpreter(interpreter_choice, environment, folder);
    if (target.kind == Target::Kind::script) {
        require_script(target.words.front(), folder);
    } else {
        command.arguments.insert(command.arguments.begin(), target.kind == Target::Kind::module ? "-m" : "-c");
    }
    command.arguments.insert(command.arguments.begin(), target.interpreter_flags.begin(),
                             target.interpreter_flags.end());
    return command;
}

std::optional<Path> interpreter_of(const Target& target, const Command& command,
                                   const std::string& interpreter_choice) {
    if (target.kind != Target::Kind::command || command.program.filename().native().starts_with("python"))
        return command.program;
    if (!interpreter_choice.empty()) return choose_interpreter(interpreter_choice, command.environment, command.folder);
    // An environment's own scripts, such as its pytest, run in it whether it is active or not.
    if (auto named = interpreter_named_in(command.program)) return named;
    const Path prefix = command.program.parent_path().parent_path();
    if (is_file(prefix / "pyvenv.cfg")) return prefix / "bin/python";
    return default_interpreter(command.environment, command.folder);
}

}  // namespace pycudadbg::core
