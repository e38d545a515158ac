#include "cli/options.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <span>

#include "cli/text_output.hpp"

namespace pycudadbg::cli {
namespace {

using Kind = core::Target::Kind;
using Words = std::span<const std::string>;

constexpr const char* target_help = R"(TARGET is spelled as for python, and all that follows it belongs to the program:
  script.py [ARGS]      -m MODULE [ARGS]      -c CODE [ARGS]
  -- COMMAND [ARGS]     any command that ends up in Python, such as `-- pytest` or `-- python -I script.py`

Example:
  pycudadbg run -b scale.cu:9 train.py --epochs 1)";

void describe_run(CLI::App& run, RunOptions& options) {
    const auto repeatable = [&](const char* name, std::vector<std::string>& values, const char* type,
                                const char* help) {
        run.add_option(name, values, help)->type_name(type)->allow_extra_args(false);
    };
    repeatable("-b,--break", options.breakpoints, "LOCATION",
               "Stop at FILE:LINE or a function; may end in ' if CONDITION'");
    repeatable("-x,--execute", options.commands, "COMMAND", "A prompt command to run, in order, from the first stop");
    run.add_flag("--batch", options.batch, "No prompt: print each stop, and run to the end after the last -x");
    run.add_option("--python", options.python, "The interpreter (default: active environment, ./.venv, python3)")
        ->type_name("PATH");
    run.add_option("--debugger", options.debugger, "auto (default), gdb, cuda-gdb or a path")->type_name("NAME");
    run.add_option("--cwd", options.folder, "The program's folder")->type_name("DIR");
    repeatable("--env", options.variables, "NAME=VALUE", "Set a variable for the program");
    repeatable("--user-code", options.user_code, "GLOB", "More files or libraries to treat as yours");
    repeatable("--symbols", options.symbol_files, "FILE", "Debug info for a library that is loaded without it");
    run.add_flag("--no-blocking", options.no_blocking,
                 "Keep kernel launches asynchronous; their callers are then not shown");
    run.add_option("--json", options.json, "Also write JSON Lines to FILE; with -, to stdout")->type_name("FILE");
    run.add_option("--log", options.log, "Write the exchange with the debugger to FILE")->type_name("FILE");
    run.footer(target_help);
}

// How many of the words are our options. The target starts after them.
std::size_t count_option_words(const CLI::App& command, Words words) {
    std::size_t count = 0;
    while (count < words.size()) {
        const std::string& word = words[count];
        if (!word.starts_with('-') || word == "-" || word == "--" || word.starts_with("-m") || word.starts_with("-c"))
            break;
        const CLI::Option* option = command.get_option_no_throw(word);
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

class Formatter : public CLI::Formatter {
public:
    std::string make_usage(const CLI::App* command, std::string name) const override {
        return fmt::format("Usage: {} {}\n", name, command->get_parent() == nullptr ? "COMMAND" : "[OPTIONS] TARGET");
    }
    std::string make_option_opts(const CLI::Option* option) const override {
        return option->get_items_expected_min() > 0 ? ' ' + option->get_type_name() : "";
    }
};

}  // namespace

std::variant<RunOptions, Finished> parse_command_line(const std::vector<std::string>& arguments) {
    CLI::App app("Debug Python, C++ and CUDA with one command and one stack.", "pycudadbg");
    app.formatter(std::make_shared<Formatter>());
    app.set_version_flag("--version", "pycudadbg " PYCUDADBG_VERSION);
    RunOptions options;
    CLI::App& run = *app.add_subcommand("run", "Start a Python program under the debugger");
    describe_run(run, options);

    const Words words(arguments);
    const bool is_run = !words.empty() && words.front() == run.get_name();
    const Words ours = is_run ? words.first(1 + count_option_words(run, words.subspan(1))) : words;
    try {
        std::vector<std::string> reversed(ours.rbegin(), ours.rend());
        app.parse(reversed);
        if (!is_run) throw CLI::ValidationError("a command is needed");
        options.target = parse_target(words.subspan(ours.size()));
        return options;
    } catch (const CLI::Success& request) {
        return Finished{app.exit(request)};
    } catch (const CLI::ParseError& mistake) {
        TextOutput(STDERR_FILENO, false)
            .show(core::error("usage.invalid", mistake.what(),
                              is_run ? "see `pycudadbg run --help`; interpreter flags go in `-- python FLAGS script.py`"
                                     : "start with `pycudadbg run script.py`, or see `pycudadbg --help`"));
        return Finished{is_run ? own_failure_status : usage_status};
    }
}

}  // namespace pycudadbg::cli
