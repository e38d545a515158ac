#include "cli/commands/command_line.hpp"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <functional>
#include <map>
#include <span>

#include "cli/commands/job_options.hpp"
#include "cli/render/output.hpp"
#include "cli/render/text_output.hpp"
#include "core/build/starter.hpp"

namespace pycudadbg::cli {
namespace {

using Kind = core::Target::Kind;
using Words = std::span<const std::string>;

struct Subcommand {
    CLI::App* parser = nullptr;
    std::string usage{};
    // How many words are for the parser. The rest are handed to `finish`.
    std::function<std::size_t(Words)> count_own_words = [](Words words) { return words.size(); };
    std::function<Request(Words rest)> finish{};
    std::function<int(Words rest)> misuse_status = [](Words /*rest*/) { return usage_status; };
};

const std::vector<std::string> shells = {"bash", "zsh", "fish"};

const Subcommand* subcommand_in(Words words, std::span<const Subcommand> subcommands) {
    const auto found = std::ranges::find_if(subcommands, [&](const Subcommand& each) {
        return !words.empty() && words.front() == each.parser->get_name();
    });
    return found == subcommands.end() ? nullptr : &*found;
}

void add_value(CLI::App& parser, const char* name, std::string& value, const char* type, const char* help) {
    parser.add_option(name, value, help)->type_name(type);
}

void add_values(CLI::App& parser, const char* name, std::vector<std::string>& values, const char* type,
                const char* help) {
    parser.add_option(name, values, help)->type_name(type)->allow_extra_args(false);
}

void add_python(CLI::App& parser, std::string& python) {
    add_value(parser, "--python", python, "PATH", "The interpreter (default: active environment, ./.venv, python3)");
}

void add_json(CLI::App& parser, std::string& json) {
    add_value(parser, "--json", json, "FILE", "Also write JSON Lines to FILE; with -, to stdout");
}

void add_user_code(CLI::App& parser, std::vector<std::string>& globs) {
    add_values(parser, "--user-code", globs, "GLOB", "More files or libraries to treat as yours");
}

void add_symbols(CLI::App& parser, std::vector<std::string>& files) {
    add_values(parser, "--symbols", files, "FILE", "Debug info for a library that is loaded without it");
}

void add_allocations(CLI::App& parser, bool& allocations) {
    parser.add_flag("--allocations", allocations, "Record each PyTorch tensor's GPU memory (default)");
    parser.add_flag_callback(
        "--no-allocations", [&allocations] { allocations = false; }, "Record only the driver's allocations");
}

void add_nans(CLI::App& parser, const char* name, NanOptions& options, const char* help) {
    CLI::Option* wanted = parser.add_flag(name, options.is_wanted, help);
    parser.add_flag("--inf", options.infinities, "And likewise an infinity")->needs(wanted);
    add_values(parser, "--allow-nan", options.allowed_lines, "FILE:LINE",
               "A line that makes them on purpose, or calls what does");
    parser.get_option("--allow-nan")->needs(wanted);
}

void add_breakpoints(CLI::App& parser, DebugOptions& options) {
    add_values(parser, "-b,--break", options.breakpoints, "LOCATION",
               "Stop at FILE:LINE or a function; may end in ' if CONDITION'");
    parser.add_flag("--break-on-raise", options.breaks_on_raise, "Stop where a Python exception meets your code");
}

void add_debug_options(CLI::App& parser, DebugOptions& options) {
    add_values(parser, "-x,--execute", options.commands, "COMMAND",
               "A prompt command to run, in order, from the first stop");
    parser.add_flag("--batch", options.batch,
                    "No prompt: print each stop, and let the program go on after the last -x");
    add_value(parser, "--debugger", options.debugger, "NAME", "auto (default), gdb, cuda-gdb or a path");
    add_user_code(parser, options.user_code);
    add_symbols(parser, options.symbol_files);
    add_value(parser, "--log", options.log, "FILE", "Write the exchange with the debugger to FILE");
    add_json(parser, options.json);
    add_background(parser, options.background, true);
}

void add_surroundings(CLI::App& parser, ProgramOptions& options) {
    add_python(parser, options.python);
    add_value(parser, "--cwd", options.folder, "DIR", "The program's folder");
    add_values(parser, "--env", options.variables, "NAME=VALUE", "Set a variable for the program");
}

void add_program_options(CLI::App& parser, ProgramOptions& options) {
    parser.add_flag("--build", options.build,
                    "First debug-build the project if need be, and the kernels that it compiles as it runs");
    parser.add_flag("--no-debug-build", options.no_debug_build,
                    "Load the modules that Python would, not the project's debug build");
    add_value(parser, "--project", options.project, "DIR",
              "Whose debug build to use (default: the project around the program's folder)");
    add_surroundings(parser, options);
    parser.add_flag("--no-blocking", options.no_blocking,
                    "Do not wait even for a kernel with a breakpoint; its Python callers then have no variables");
    parser.get_option("--build")->excludes("--no-debug-build");
}

CLI::Option* as_pid(CLI::Option* option) { return option->check(CLI::Range(1, 1 << 22).description("")); }

std::size_t count_words_before_target(const CLI::App& parser, Words words) {
    std::size_t count = 0;
    while (count < words.size()) {
        const std::string& word = words[count];
        if (!word.starts_with('-') || word == "-" || word == "--" || word.starts_with("-m") || word.starts_with("-c"))
            break;
        const CLI::Option* option = parser.get_option_no_throw(word);
        count += option != nullptr && option->get_items_expected_min() > 0 ? 2 : 1;
    }
    return std::min(count, words.size());
}

core::Target parse_target(Words words) {
    if (words.empty()) throw CLI::ValidationError("there is nothing to run");
    const std::string& first = words.front();
    if (!first.starts_with('-') || first == "-") return {Kind::script, {words.begin(), words.end()}};

    core::Target target{Kind::command, {words.begin() + 1, words.end()}};
    if (first != "--") target.kind = first.starts_with("-m") ? Kind::module : Kind::code;
    if (first.size() > 2) target.words.insert(target.words.begin(), first.substr(2));  // As in -mpytest.
    if (target.words.empty()) throw CLI::ValidationError(fmt::format("nothing follows {}", first));
    return target;
}

Subcommand describe_run(CLI::App& app, RunOptions& options) {
    CLI::App& run = *app.add_subcommand("run", "Start a Python program under the debugger");
    add_breakpoints(run, options);
    run.add_flag("--break-on-cuda-error", options.breaks_on_cuda_error, "Stop at each CUDA call that fails");
    add_nans(run, "--break-on-nan", options.nans, "Stop after each operation or kernel that makes a NaN");
    add_value(run, "--rank", options.ranks, "RANKS", "Debug only these ranks, such as 0,3 or 0-3");
    add_debug_options(run, options);
    add_program_options(run, options);
    add_allocations(run, options.allocations);
    run.add_flag("--wait", options.wait,
                 "Start no debugger: hold the program, and print its PID, until another attaches")
        ->excludes("--background", "--break-on-nan");
    run.footer(R"(TARGET is spelled as for python, and all that follows it belongs to the program:
  script.py [ARGS]      -m MODULE [ARGS]      -c CODE [ARGS]
  -- COMMAND [ARGS]     any command that ends up in Python, such as `-- pytest` or `-- python -I script.py`

Examples:
  pycudadbg run --build -b scale.cu:9 train.py --epochs 1
  pycudadbg run --background --build -b 'ops.cpp:40 if n == 0' train.py     then see `pycudadbg send --help`)");

    const auto finish = [&options](Words rest) {
        if (options.wait && (options.names_a_stop() || !options.commands.empty() || options.breaks_on_cuda_error)) {
            throw CLI::ValidationError("--wait leaves breakpoints and commands to the debugger that attaches");
        }
        options.target = parse_target(rest);
        return options;
    };
    return {&run, "[OPTIONS] TARGET", [&run](Words words) { return count_words_before_target(run, words); }, finish,
            [](Words /*rest*/) { return own_failure_status; }};
}

Subcommand describe_attach(CLI::App& app, AttachOptions& options) {
    CLI::App& attach = *app.add_subcommand("attach", "Debug a running program, and leave it running afterwards");
    as_pid(attach.add_option("PID", options.pid, "Without it, your Python processes are listed to pick from"))
        ->type_name("");
    add_breakpoints(attach, options);
    add_debug_options(attach, options);
    attach.get_option("--background")->needs("PID");
    return {.parser = &attach, .usage = "[OPTIONS] [PID]", .finish = [&options](Words /*rest*/) { return options; }};
}

Subcommand describe_doctor(CLI::App& app, DoctorOptions& options) {
    CLI::App& doctor = *app.add_subcommand("doctor", "Say whether debugging will work, why not, and the fix");
    as_pid(doctor.add_option("--pid", options.pid, "Judge attaching to this process, without disturbing it"))
        ->type_name("PID");
    add_values(doctor, "--module", options.modules, "NAME_OR_FILE",
               "Check this module, without running it (default: the project's own)");
    add_python(doctor, options.python);
    add_value(doctor, "--debugger", options.debugger, "NAME", "auto (default), gdb, cuda-gdb or a path");
    add_json(doctor, options.json);
    return {.parser = &doctor, .usage = "[OPTIONS]", .finish = [&options](Words /*rest*/) { return options; }};
}

Subcommand describe_stacks(CLI::App& app, StacksOptions& options) {
    CLI::App& stacks = *app.add_subcommand("stacks", "Print the mixed stacks of running processes");
    as_pid(stacks.add_option("PID", options.pids, "Each is stopped only while its stacks are read"))
        ->type_name("")
        ->required();
    stacks.add_flag("--tree", options.tree, "Take in the Python processes that they have started");
    stacks.add_flag("--gpu", options.gpu, "Add the running kernels, through cuda-gdb");
    stacks.add_flag("--all", options.all, "Show glue frames too");
    add_user_code(stacks, options.user_code);
    add_value(stacks, "--debugger", options.debugger, "PATH", "The cuda-gdb for --gpu");
    add_value(stacks, "--log", options.log, "FILE", "Write the exchange with it to FILE");
    add_json(stacks, options.json);
    return {.parser = &stacks, .usage = "[OPTIONS] PID...", .finish = [&options](Words /*rest*/) { return options; }};
}

Subcommand describe_build(CLI::App& app, BuildOptions& options) {
    CLI::App& build =
        *app.add_subcommand("build", "Debug-build a Python project, or run a build with debug flags forced");
    build.add_option("DIR", options.folder, "The project (default: the one around this folder)")->type_name("");
    add_values(build, "--only", options.only, "GLOB", "Debug-build only these sources, and leave the rest optimised");
    add_values(build, "-C,--config-setting", options.config_settings, "KEY=VALUE",
               "A setting for the build backend, as for pip");
    build.add_flag("--update", options.update, "Build only if something has changed, and then as last time")
        ->excludes("--only", "-C");
    add_python(build, options.python);
    add_values(build, "--env", options.variables, "NAME=VALUE", "Set a variable for the build");
    add_json(build, options.json);
    build.footer(
        R"(A project is built into its .pycudadbg folder, where `pycudadbg run` finds it. Nothing else is changed.
A COMMAND builds where it always does.

Examples:
  pycudadbg build --only forward.cu
  pycudadbg build -- cmake --build build)");

    const auto finish = [&options](Words rest) {
        if (rest.empty()) return options;
        if (!options.folder.empty()) throw CLI::ValidationError("give a DIR or a COMMAND, not both");
        if (!options.config_settings.empty())
            throw CLI::ValidationError("--config-setting is for a DIR, not a COMMAND");
        options.command = parse_target(rest).words;
        return options;
    };
    return {&build, "[OPTIONS] [DIR | -- COMMAND...]",
            [](Words words) { return static_cast<std::size_t>(std::ranges::find(words, "--") - words.begin()); },
            finish, [](Words rest) { return rest.empty() ? usage_status : own_failure_status; }};
}

Subcommand describe_vscode(CLI::App& app, VscodeOptions& options) {
    CLI::App& vscode = *app.add_subcommand("vscode", "Write or update .vscode/launch.json to debug as `run` would");
    add_value(vscode, "--workspace", options.workspace, "DIR",
              "The folder that VS Code opens (default: the project around this one)");
    vscode.add_flag("--dry-run", options.dry_run, "Print the changes, and write nothing");
    vscode.add_flag("--check", options.check,
                    "Exit 1 if the entries are out of date, and name what is broken in your own");
    vscode.add_flag("--install", options.install, "Also install the pycudadbg extension in the editor")
        ->excludes("--dry-run", "--check");
    add_program_options(vscode, options);
    vscode.get_option("--build")->description(
        "Use a debug build even if there is none yet: each launch first brings it up to date");
    add_value(vscode, "--debugger", options.debugger, "NAME", "auto (default), gdb, cuda-gdb or a path");
    add_symbols(vscode, options.symbol_files);
    add_json(vscode, options.json);
    vscode.footer("TARGET is as for `run`. Without one, the entries debug the file that is open in the editor.");

    const auto finish = [&options](Words rest) {
        if (!rest.empty()) options.target = parse_target(rest);
        return options;
    };
    return {&vscode, "[OPTIONS] [TARGET]", [&vscode](Words words) { return count_words_before_target(vscode, words); },
            finish};
}

Subcommand describe_dap(CLI::App& app, DapOptions& options) {
    CLI::App& dap = *app.add_subcommand("dap", "Speak the Debug Adapter Protocol on stdin and stdout, for an editor");
    // What the adapter has the editor run in a terminal.
    dap.add_option("--lend-terminal", options.terminal_socket)->group("");
    return {.parser = &dap, .usage = "", .finish = [&options](Words /*rest*/) { return options; }};
}

template <class Options>
Subcommand watching(CLI::App& parser, Options& options, std::string_view examples) {
    add_surroundings(parser, options);
    add_user_code(parser, options.user_code);
    add_json(parser, options.json);
    parser.footer(fmt::format("TARGET is as for `run`.\n\nExamples:\n{}", examples));
    const auto finish = [&options](Words rest) {
        options.target = parse_target(rest);
        return options;
    };
    return {&parser, "[OPTIONS] TARGET", [&parser](Words words) { return count_words_before_target(parser, words); },
            finish, [](Words /*rest*/) { return own_failure_status; }};
}

Subcommand describe_trace(CLI::App& app, TraceOptions& options) {
    CLI::App& trace = *app.add_subcommand("trace", "Count, time, log and override CUDA driver calls");
    core::OverrideOptions& overrides = options.trace.overrides;
    trace.add_flag("--calls", options.trace.shows_calls, "Log each call as it returns");
    add_values(trace, "--only", options.trace.only, "GLOB", "Keep to the calls whose driver or runtime name matches");
    add_value(trace, "--timeline", options.trace.timeline, "FILE", "Write the calls for Perfetto");
    add_value(trace, "--checksums", options.trace.checksums, "FILE",
              "Record what each operation or kernel writes, for `compare`");
    trace.add_option("--top", options.trace.rows_shown, "How many lines and kernels to list (default: 10)")
        ->type_name("N")
        ->check(CLI::Range(0, 1 << 30).description(""));
    add_values(trace, "--fail", overrides.failures, "CALL[:N[+]][=ERROR]",
               "Fail the Nth call, those from it on, or all (default: OUT_OF_MEMORY)");
    add_value(trace, "--device-count", overrides.device_count, "N", "What cuDeviceGetCount answers");
    add_value(trace, "--device-name", overrides.device_name, "TEXT", "What cuDeviceGetName answers");
    add_value(trace, "--device-memory", overrides.device_memory, "SIZE", "What cuDeviceTotalMem answers, such as 8G");
    add_values(trace, "--device-attribute", overrides.attributes, "NAME=N", "What cuDeviceGetAttribute answers");
    add_value(trace, "--override", overrides.library, "LIBRARY",
              "Your own replacements; `new cuda-override DIR` writes some");
    return watching(
        trace, options,
        "  pycudadbg trace --calls --only cudaMalloc train.py\n  pycudadbg trace --fail cuMemAlloc:3+ train.py");
}

Subcommand describe_catch(CLI::App& app, CatchOptions& options) {
    CLI::App& parser =
        *app.add_subcommand("catch", "Run at full speed; explain a crash, a hang or a NaN if one happens");
    add_value(parser, "--out", options.out, "DIR", "Where to keep the evidence (default: ./pycudadbg-evidence)");
    add_seconds(parser, "--hang", options.hang_seconds, 0.1,
                "Also report a program that makes no progress for so long");
    parser.add_flag("--sanitize", options.sanitize, "Run under compute-sanitizer, for overruns that never fault");
    add_nans(parser, "--nan", options.nans, "Also report the first operation or kernel that makes a NaN");
    parser.get_option("--nan")->excludes("--sanitize");
    add_allocations(parser, options.allocations);
    add_symbols(parser, options.symbol_files);
    add_background(parser, options.background, false);
    return watching(parser, options,
                    "  pycudadbg catch --hang 600 train.py\n  pycudadbg catch --nan train.py\n  pycudadbg inspect "
                    "pycudadbg-evidence");
}

template <class Number>
void add_count(CLI::App& parser, const char* name, Number& count, std::uint32_t least, const char* help) {
    parser.add_option(name, count, help)
        ->type_name("N")
        ->check(CLI::Range(std::int64_t{least}, std::int64_t{INT32_MAX}).description(""));
}

Subcommand describe_capture(CLI::App& app, CaptureOptions& options) {
    CLI::App& capture = *app.add_subcommand("capture", "Run at full speed, and save one kernel launch for `replay`");
    core::LaunchSelector& selector = options.selector;
    capture.add_option("--kernel", selector.kernel, "The kernel's name")->type_name("GLOB")->required();
    add_value(capture, "--from", options.from, "FILE:LINE", "Only launches from this line of your Python");
    add_count(capture, "--hit", selector.hit, 1, "Save the Nth launch that matches (default: the first)");
    add_count(capture, "--graph", selector.graph, 0,
              "Only kernels of the Nth graph that is instantiated; with 0, of none");
    add_count(capture, "--replay", selector.replay, 1, "Only kernels of a graph's Nth replay");
    add_count(capture, "--rank", selector.rank, 0, "Only this rank's launches (default: whichever gets there first)");
    add_value(capture, "--out", options.out, "DIR", "A new folder for it (default: ./pycudadbg-capture)");
    return watching(capture, options,
                    "  pycudadbg capture --kernel 'attention*' --from model.py:40 --hit 500 train.py\n"
                    "  pycudadbg replay --build pycudadbg-capture");
}

Subcommand describe_replay(CLI::App& app, ReplayOptions& options) {
    CLI::App& replay = *app.add_subcommand("replay", "Debug or check a captured launch, without its program");
    replay.add_option("DIR", options.path, "What `capture` has saved")->type_name("")->required();
    replay.add_flag("--build", options.build, "Debug-build the kernel from today's source, and launch that");
    replay.add_flag("--check", options.check,
                    "No debugger: exit 0 only if the output is the captured one, bit for bit");
    replay.add_flag("--sanitize", options.sanitize,
                    "No debugger: exit 0 only if compute-sanitizer finds no overrun or race");
    add_values(replay, "-b,--break", options.breakpoints, "LOCATION",
               "Stop at FILE:LINE or a function; may end in ' if CONDITION' (default: at the kernel's start or fault)");
    add_debug_options(replay, options);
    add_value(replay, "--project", options.project, "DIR", "The project for --build (default: the captured program's)");
    add_python(replay, options.python);
    add_values(replay, "--env", options.variables, "NAME=VALUE", "Set a variable for the replay and its build");
    for (const char* check : {"--check", "--sanitize"})
        replay.get_option(check)->excludes("--break", "--execute", "--background");
    replay.footer(R"(A capture holds code, which this runs. Replay only those that you trust.

Examples:
  pycudadbg replay --build -b 'ops.cu:9 if i == 1000000' pycudadbg-capture
  pycudadbg replay --build --check pycudadbg-capture)");
    return {.parser = &replay,
            .usage = "[OPTIONS] DIR",
            .finish = [&options](Words /*rest*/) { return options; },
            .misuse_status = [](Words /*rest*/) { return own_failure_status; }};
}

Subcommand describe_compare(CLI::App& app, CompareOptions& options) {
    CLI::App& compare = *app.add_subcommand("compare", "Name the first operation at which two runs' numbers differ");
    compare.add_option("FILE", options.files, "Two that `trace --checksums` has written")
        ->type_name("")
        ->expected(2)
        ->required();
    const auto check = [](const std::string& text) {
        const double value = std::strtod(text.c_str(), nullptr);
        return 0 <= value && value < 1 ? "" : "give a share of a tensor's norm, from 0 to below 1, such as 1e-3";
    };
    compare.add_option("--tolerance", options.tolerance, "Pass over differences up to this share of a tensor's norm")
        ->type_name("X")
        ->check(check);
    add_json(compare, options.json);
    compare.footer(R"(The exit status is 0 if they agree, 1 if they differ, and 2 if a file cannot be read.

Example:
  pycudadbg trace --checksums a.jsonl train.py
  pycudadbg trace --checksums b.jsonl train.py
  pycudadbg compare a.jsonl b.jsonl)");
    return {
        .parser = &compare, .usage = "[OPTIONS] FILE FILE", .finish = [&options](Words /*rest*/) { return options; }};
}

Subcommand describe_inspect(CLI::App& app, InspectOptions& options) {
    CLI::App& inspect = *app.add_subcommand("inspect", "Open a core file, a GPU core file or a `catch` folder");
    inspect.add_option("PATH", options.path, "No GPU is needed")->type_name("")->required();
    add_debug_options(inspect, options);
    inspect.get_option("--batch")->description("No prompt: print the report, and run the -x commands");
    return {.parser = &inspect, .usage = "[OPTIONS] PATH", .finish = [&options](Words /*rest*/) { return options; }};
}

Subcommand describe_send(CLI::App& app, SendOptions& options) {
    CLI::App& send = *app.add_subcommand("send", "Give prompt commands to a job that `run --background` has started");
    send.add_option("COMMAND", options.commands, "One an argument. They run in order")->type_name("")->required();
    add_client_options(send, options, "The job, if there are several");
    add_json(send, options.json);
    send.footer(
        R"(Commands are as in gdb and pdb, in Python, C++ and kernels alike. `pycudadbg send help` lists them all.
  To look:        print EXPRESSION, bt, up, down, info locals, list, stats TENSOR
  To move:        break FILE:LINE [if CONDITION], continue, next, step, finish, restart
  While it runs:  wait, interrupt
  To end:         quit
Each stop comes with its stack, source and locals. Lines that start with stdout| or stderr| are the program's.
Where an answer was cut, `more PAGE` shows the rest. After a command fails, the program is not moved.
The exit status is 1 if a command failed, and otherwise 0, even if the time ran out or the program ended.

Example:
  pycudadbg run --background --build -b ops.cpp:40 train.py
  pycudadbg send 'print n' next
  pycudadbg send quit)");
    return {.parser = &send, .usage = "[OPTIONS] COMMAND...", .finish = [&options](Words /*rest*/) { return options; }};
}

Subcommand describe_jobs(CLI::App& app, JobsOptions& options) {
    CLI::App& jobs = *app.add_subcommand("jobs", "List the background jobs");
    add_json(jobs, options.json);
    return {.parser = &jobs, .usage = "[OPTIONS]", .finish = [&options](Words /*rest*/) { return options; }};
}

Subcommand describe_mcp(CLI::App& app) {
    CLI::App& mcp =
        *app.add_subcommand("mcp", "Speak the Model Context Protocol on stdin and stdout, for an assistant");
    return {.parser = &mcp, .usage = "", .finish = [](Words /*rest*/) { return McpOptions{}; }};
}

Subcommand describe_new(CLI::App& app, NewOptions& options) {
    CLI::App& parser = *app.add_subcommand("new", "Write a small working project to start from");
    parser
        .add_option("TEMPLATE", options.starter,
                    "pybind11, pybind11-cuda (CMake), torch-cuda (setup.py), triton or cuda-override (for `trace`)")
        ->type_name("")
        ->required();
    parser.add_option("DIR", options.folder, "Where to write it. No file is overwritten")->type_name("")->required();
    return {.parser = &parser, .usage = "TEMPLATE DIR", .finish = [&options](Words /*rest*/) { return options; }};
}

Subcommand describe_completion(CLI::App& app, CompletionOptions& options) {
    CLI::App& parser = *app.add_subcommand("completion", "Print the script that completes these commands in a shell");
    parser.add_option("SHELL", options.shell, "bash, zsh or fish")
        ->type_name("")
        ->required()
        ->check(CLI::IsMember(shells).description(""));
    parser.footer("Example:\n  echo 'eval \"$(pycudadbg completion bash)\"' >> ~/.bashrc");
    return {.parser = &parser, .usage = "SHELL", .finish = [&options](Words /*rest*/) { return options; }};
}

// What may follow the words that have been typed. With no answer the shell offers files.
std::vector<std::string> choices_after(Words typed, bool is_option, std::span<const Subcommand> subcommands) {
    std::vector<std::string> choices;
    const Subcommand* chosen = subcommand_in(typed, subcommands);
    if (typed.empty()) {
        if (is_option) return {"--help", "--version"};
        for (const Subcommand& each : subcommands) choices.push_back(each.parser->get_name());
    }
    if (chosen == nullptr || 1 + chosen->count_own_words(typed.subspan(1)) < typed.size()) return choices;
    if (is_option) {
        for (const CLI::Option* option : chosen->parser->get_options()) {
            if (option->nonpositional() && !option->get_group().empty()) choices.push_back(option->get_name());
        }
        return choices;
    }
    if (typed.back() == "--debugger") return {"auto", "gdb", "cuda-gdb"};
    if (typed.size() == 1 && typed.back() == "new") return core::starter_names();
    return typed.size() == 1 && typed.back() == "completion" ? shells : choices;
}

// For the shells' scripts. The last word is the one being typed.
Finished complete(Words words, std::span<const Subcommand> subcommands) try {
    for (const std::string& choice :
         choices_after(words.first(words.size() - 1), words.back().starts_with('-'), subcommands)) {
        if (choice.starts_with(words.back())) core::write_all(STDOUT_FILENO, choice + '\n');
    }
    return {};
} catch (const core::Error&) {
    return {failure_status};  // A message would land in the middle of the line.
}

class Formatter : public CLI::Formatter {
public:
    explicit Formatter(const std::string& usage) : usage_(usage) {}

    std::string make_usage(const CLI::App* /*command*/, std::string name) const override {
        return fmt::format("Usage: {} {}\n", name, usage_);
    }
    std::string make_option_opts(const CLI::Option* option) const override {
        return option->get_items_expected_min() > 0 ? ' ' + option->get_type_name() : "";
    }

private:
    const std::string& usage_;
};

}  // namespace

Request parse_command_line(const std::vector<std::string>& arguments) {
    CLI::App app("Debug Python, C++ and CUDA with one command and one stack.", "pycudadbg");
    std::string usage = "COMMAND";
    app.formatter(std::make_shared<Formatter>(usage));
    app.set_version_flag("--version", "pycudadbg " PYCUDADBG_VERSION);
    app.require_subcommand(0, 1);
    RunOptions run;
    AttachOptions attach;
    DoctorOptions doctor;
    StacksOptions stacks;
    BuildOptions build;
    VscodeOptions vscode;
    DapOptions dap;
    TraceOptions trace;
    CatchOptions catching;
    CaptureOptions capture;
    ReplayOptions replay;
    CompareOptions compare;
    InspectOptions inspect;
    SendOptions send;
    JobsOptions jobs;
    NewOptions starter;
    CompletionOptions completion;
    const std::vector<Subcommand> subcommands = {describe_run(app, run),         describe_attach(app, attach),
                                                 describe_doctor(app, doctor),   describe_stacks(app, stacks),
                                                 describe_build(app, build),     describe_vscode(app, vscode),
                                                 describe_dap(app, dap),         describe_trace(app, trace),
                                                 describe_catch(app, catching),  describe_capture(app, capture),
                                                 describe_replay(app, replay),   describe_compare(app, compare),
                                                 describe_inspect(app, inspect), describe_send(app, send),
                                                 describe_jobs(app, jobs),       describe_mcp(app),
                                                 describe_new(app, starter),     describe_completion(app, completion)};

    // After the subcommands, which would inherit it.
    app.footer(R"(It crashes or hangs:          pycudadbg catch train.py
It makes NaNs:                pycudadbg catch --nan train.py
You want to step through it:  pycudadbg run --build -b ops.cpp:40 train.py
You have no terminal:         add --background to `run`, then use `pycudadbg send`)");

    Words ours(arguments);
    if (ours.size() > 1 && ours.front() == "--complete") return complete(ours.subspan(1), subcommands);
    const Subcommand* chosen = subcommand_in(ours, subcommands);
    const bool is_known = chosen != nullptr;
    if (is_known) {
        usage = chosen->usage;
        ours = ours.first(1 + chosen->count_own_words(ours.subspan(1)));
    }
    const Words rest = Words(arguments).subspan(ours.size());
    try {
        std::vector<std::string> reversed(ours.rbegin(), ours.rend());
        app.parse(reversed);
        if (!is_known) throw CLI::ValidationError("a command is needed");
        return chosen->finish(rest);
    } catch (const CLI::Success& request) {
        return Finished{app.exit(request)};
    } catch (const CLI::ParseError& mistake) {
        std::string remedy = is_known ? fmt::format("see `pycudadbg {} --help`", ours.front())
                                      : "start with `pycudadbg run script.py`, or see `pycudadbg --help`";
        if (usage.ends_with("TARGET")) remedy += "; interpreter flags go in `-- python FLAGS script.py`";
        TextOutput().show(core::error("usage.invalid", mistake.what(), remedy));
        return Finished{is_known ? chosen->misuse_status(rest) : usage_status};
    }
}

}  // namespace pycudadbg::cli
