#pragma once

#include <string>
#include <variant>
#include <vector>

#include "core/python/target.hpp"

namespace pycudadbg::cli {

inline constexpr int own_failure_status = 125;
inline constexpr int failure_status = 1;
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
    std::string project;
    bool build = false;
    bool no_debug_build = false;
    bool batch = false;
    bool no_blocking = false;
};

struct BuildOptions {
    std::string folder;
    std::vector<std::string> command;
    std::vector<std::string> only;
    std::vector<std::string> config_settings;
    std::string python;
    std::vector<std::string> variables;
    std::string json;
};

struct NewOptions {
    std::string starter;
    std::string folder;
};

// There is nothing more to do: help was shown, or the mistake was.
struct Finished {
    int status = 0;
};

using Request = std::variant<RunOptions, BuildOptions, NewOptions, Finished>;

Request parse_command_line(const std::vector<std::string>& arguments);

// Ours, with what --env sets.
core::Environment environment_with(const std::vector<std::string>& assignments);

}  // namespace pycudadbg::cli
