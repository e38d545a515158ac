// Our entries in VS Code's files: the templates, filled in with what is on this machine.
#pragma once

#include <map>

#include "core/launch/launch.hpp"
#include "vscode/config/jsonc.hpp"

namespace pycudadbg::vscode {

struct EntryOptions {
    core::Path workspace;
    core::LaunchOptions launch;          // Its target has no words for the current file.
    std::vector<std::string> variables;  // What --env sets, as NAME=VALUE.
    std::string debugger = "auto";
    std::vector<core::Path> symbol_files;
    bool block_launches = true;
};

struct Entries {
    Json configurations;
    Json tasks;
    Json recommendations;
    // From a link to a file with debug info, which the entries' debuggers find by its build id.
    std::map<core::Path, core::Path> symbol_links;
};

Entries entries_for(const EntryOptions& options, const core::FindingSink& report);

}  // namespace pycudadbg::vscode
