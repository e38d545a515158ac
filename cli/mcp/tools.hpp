// The tools. Each is a command of ours, so a model gets the very answers that a script does.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/util/files.hpp"
#include "core/util/json.hpp"

namespace pycudadbg::cli::mcp {

struct Invocation {
    std::vector<std::string> arguments;  // The subcommand first.
    core::Path folder = ".";
    std::set<int> failing_statuses;  // Any other may be the program's own.
    bool wants_json = false;
};

std::string_view instructions();
core::Json list_tools();
bool has_tool(std::string_view name);
// Throws core::RequestError if the arguments are wrong.
Invocation invocation_for(std::string_view tool, const core::Json& arguments, const std::string& client);

}  // namespace pycudadbg::cli::mcp
