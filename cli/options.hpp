#pragma once

#include <string>
#include <variant>
#include <vector>

#include "core/python/target.hpp"

namespace pycudadbg::cli {

inline constexpr int own_failure_status = 125;
inline constexpr int usage_status = 2;

struct RunOptions {
    core::Target target;
    std::string python;
    std::string debugger = "auto";
    std::string folder;
    std::vector<std::string> variables;
    std::vector<std::string> user_code;
    std::vector<std::string> breakpoints;
    std::vector<std::string> commands;
    std::vector<std::string> symbol_files;
    std::string json;
    std::string log;
    bool batch = false;
    bool no_blocking = false;
};

// There is nothing more to do: help was shown, or the mistake was.
struct Finished {
    int status = 0;
};

std::variant<RunOptions, Finished> parse_command_line(const std::vector<std::string>& arguments);

}  // namespace pycudadbg::cli
