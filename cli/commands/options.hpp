#pragma once

#include <string>
#include <vector>

#include "cli/background/starting.hpp"
#include "core/launch/launch.hpp"
#include "core/numbers/options.hpp"
#include "core/replay/launch_selector.hpp"
#include "core/trace/trace.hpp"

namespace pycudadbg::cli {

struct DebugOptions {
    std::string debugger = "auto";
    std::vector<std::string> user_code;
    std::vector<std::string> breakpoints;
    std::vector<std::string> commands;
    std::vector<std::string> symbol_files;
    std::string json;
    std::string log;
    BackgroundOptions background;
    bool batch = false;
    bool breaks_on_raise = false;

    [[nodiscard]] bool names_a_stop() const { return !breakpoints.empty() || breaks_on_raise; }
};

struct ProgramOptions {
    core::Target target;
    std::string python;
    std::string folder;
    std::vector<std::string> variables;
    std::string project;
    bool build = false;
    bool no_debug_build = false;
    bool no_blocking = false;
};

struct NanOptions {
    bool is_wanted = false;
    bool infinities = false;
    std::vector<std::string> allowed_lines;
};

struct RunOptions : DebugOptions, ProgramOptions {
    NanOptions nans;
    bool allocations = true;
    bool wait = false;
    bool breaks_on_cuda_error = false;
    std::string ranks;
};

// For the commands that only watch a program.
struct WatchOptions : ProgramOptions {
    std::vector<std::string> user_code;
    std::string json;
};

struct TraceOptions : WatchOptions {
    core::TraceOptions trace;
};

struct CatchOptions : WatchOptions {
    std::string out;
    std::vector<std::string> symbol_files;
    BackgroundOptions background;
    NanOptions nans;
    double hang_seconds = 0;
    bool sanitize = false;
    bool allocations = true;
};

struct CaptureOptions : WatchOptions {
    core::LaunchSelector selector;  // Without its line.
    std::string from;
    std::string out = "pycudadbg-capture";
};

struct ReplayOptions : DebugOptions, ProgramOptions {
    std::string path;
    bool check = false;
    bool sanitize = false;
};

struct CompareOptions {
    std::vector<std::string> files;
    double tolerance = 0;
    std::string json;
};

struct InspectOptions : DebugOptions {
    std::string path;
};

struct VscodeOptions : ProgramOptions {
    std::string workspace;
    std::string debugger = "auto";
    std::vector<std::string> symbol_files;
    std::string json;
    bool dry_run = false;
    bool check = false;
    bool install = false;
};

struct DapOptions {
    std::string terminal_socket;
};

struct SendOptions : ClientOptions {
    std::vector<std::string> commands;
    std::string json;
};

struct JobsOptions {
    std::string json;
};

struct McpOptions {};

struct AttachOptions : DebugOptions {
    int pid = 0;  // 0 to choose from a list.
};

struct DoctorOptions {
    int pid = 0;
    std::vector<std::string> modules;
    std::string python;
    std::string debugger = "auto";
    std::string json;
};

struct StacksOptions {
    std::vector<int> pids;
    std::string debugger = "cuda-gdb";
    std::vector<std::string> user_code;
    std::string json;
    std::string log;
    bool tree = false;
    bool gpu = false;
    bool all = false;
};

struct BuildOptions {
    std::string folder;
    std::vector<std::string> command;
    std::vector<std::string> only;
    std::vector<std::string> config_settings;
    std::string python;
    std::vector<std::string> variables;
    std::string json;
    bool update = false;
};

struct NewOptions {
    std::string starter;
    std::string folder;
};

struct CompletionOptions {
    std::string shell;
};

// Ours, with what --env sets.
core::Environment environment_with(const std::vector<std::string>& assignments);

// With `--json -`, the program's output goes to stderr.
core::LaunchOptions launch_options(const ProgramOptions& options, std::string_view json = "");
core::WrapperOptions wrapper_options(const WatchOptions& options);
core::Invocation invocation_of(const ProgramOptions& options, const std::vector<std::string>& user_code);
core::NanOptions nan_options(const NanOptions& options, const core::Path& folder);

}  // namespace pycudadbg::cli
