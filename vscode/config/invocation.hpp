// A target, as launch entries spell it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/launch/launch.hpp"

namespace pycudadbg::vscode {

// A path as VS Code should store it: from ${workspaceFolder}, if it is in there.
std::string in_workspace(const core::Path& path, const core::Path& workspace);

struct Invocation {
    core::Path python;
    std::vector<std::string> interpreter_flags;
    core::Target::Kind kind = core::Target::Kind::script;  // Never `command`.
    std::string subject;                                   // The script, module or code.
    std::vector<std::string> arguments;

    // All that follows the interpreter on its command line.
    [[nodiscard]] std::vector<std::string> words() const;
};

// With no target it is the editor's current file. Fails with a finding if an entry cannot express it.
Invocation invocation_for(const core::LaunchOptions& options, const core::Path& workspace);

// Fails with a finding if it has a line break, which no adapter can pass to gdb.
void require_one_line(std::string_view text);

// For the shell that gdb starts the program with. VS Code's own variables, such as ${file}, stay variables.
std::string quoted_for_gdb(std::string_view word);

}  // namespace pycudadbg::vscode
