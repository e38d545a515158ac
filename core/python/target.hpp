#pragma once

#include <string>
#include <vector>

#include "core/process/child.hpp"

namespace pycudadbg::core {

// What to run, as the user spelled it.
struct Target {
    enum class Kind { script, module, code, command };

    Kind kind = Kind::script;
    std::vector<std::string> words;  // The script, module, code or command, then its arguments.
    std::vector<std::string> interpreter_flags{};
};

struct InterpreterChoice {
    Path path;
    std::string_view reason;
};

// `choice` if it is not empty; else the active venv or conda environment, ./.venv, then python3 on PATH.
InterpreterChoice explain_interpreter(const std::string& choice, const Environment& environment, const Path& folder);

inline Path choose_interpreter(const std::string& choice, const Environment& environment, const Path& folder) {
    return explain_interpreter(choice, environment, folder).path;
}

// Fails with a finding that names the option.
void require_folder(const Path& folder, std::string_view option);

// Fails with a finding if the folder, interpreter, script or command is missing.
Command command_for(const Target& target, const std::string& interpreter_choice, const Environment& environment,
                    const Path& folder);

// The interpreter that the target's command will most likely start.
std::optional<Path> interpreter_of(const Target& target, const Command& command, const std::string& interpreter_choice);

}  // namespace pycudadbg::core
