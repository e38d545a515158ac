#include "core/doctor/debuggers.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <variant>

#include "core/doctor/gpu.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// Links to the driver's libraries alone, as their folder may hold others that the debugger must not see.
std::string driver_folder(const std::string& library_path, PrivateFolder& folder) {
    for (const auto entry : split(library_path, ':')) {
        if (!is_file(Path(entry) / "libcuda.so.1")) continue;
        const Path links = folder.reserve("driver").parent_path();
        for (const Path& library : list_folder(resolved(entry))) {
            const std::string name = library.filename();
            if (name.starts_with("libcuda") || name.starts_with("libnvidia")) {
                std::filesystem::create_symlink(library, links / name);
            }
        }
        return links;
    }
    return {};
}

Environment clean_environment(const Environment& program_environment, PrivateFolder& folder) {
    // cuda-gdb and the driver must agree on the devices, and meet in the same temporary folder.
    Environment clean =
        program_environment.only({"HOME", "USER", "TMPDIR", "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"});
    clean.set("PATH", Environment::current().get("PATH"));
    clean.set("LC_ALL", "C.UTF-8");
    if (auto driver = driver_folder(program_environment.get("LD_LIBRARY_PATH"), folder); !driver.empty()) {
        clean.set("LD_LIBRARY_PATH", std::move(driver));
    }
    return clean;
}

std::optional<Path> locate(const std::string& name) {
    const Environment ours = Environment::current();
    return name == "cuda-gdb" ? find_cuda_program(name, ours)
                              : ours.find_program(name, std::filesystem::current_path());
}

// The debugger, or what went wrong.
std::variant<DebuggerProgram, Answer> try_start(const Path& path, const Environment& environment,
                                                const DebuggerTrial& trial) {
    const Answer answer = trial(path, environment);
    if (!answer.succeeded) return answer;
    const std::string& text = answer.text;
    const auto banner = text.find("GNU gdb");
    if (banner == std::string::npos) return Answer{.text = "its --version is not that of a gdb"};
    const std::string line = text.substr(banner, text.find('\n', banner) - banner);
    // "NVIDIA (R) cuda-gdb 13.0", or before that "12.4 release".
    const bool is_cuda = contains(text, "cuda-gdb") || contains(text, "CUDA Debugger");
    const std::string cuda_version = word_after(text, "(R) cuda-gdb ") + word_after(text, "CUDA Debugger");
    return DebuggerProgram{path, is_cuda, is_cuda ? cuda_version : line.substr(line.rfind(' ') + 1), environment};
}

// cuda-gdb kills a program that asks for a GPU and finds none.
bool can_use_gpu(const Environment& environment) {
    const std::string visible = environment.get("CUDA_VISIBLE_DEVICES");
    if (environment.has("CUDA_VISIBLE_DEVICES") && (visible.empty() || visible.starts_with('-'))) return false;
    return access("/dev/nvidiactl", F_OK) == 0 || access("/usr/lib/wsl/lib/libcuda.so.1", F_OK) == 0;
}

}  // namespace

std::chrono::seconds debugger_patience() {
    const std::string text = Environment::current().get("PYCUDADBG_DEBUGGER_TIMEOUT");
    if (text.empty()) return default_debugger_patience;
    const int seconds = parse_number<int>(text).value_or(0);
    if (seconds <= 0) {
        throw FatalError(error("usage.invalid", fmt::format("PYCUDADBG_DEBUGGER_TIMEOUT is `{}`", text),
                               "set it to a whole number of seconds, 1 or more"));
    }
    return std::chrono::seconds(seconds);
}

Answer ask_for_version(const Path& path, const Environment& environment) {
    const PrivateFolder scratch;  // Even for this, cuda-gdb makes a folder and leaves it.
    Command command{path, {"--version"}, environment};
    command.environment.set("TMPDIR", scratch.path());
    return ask(command, debugger_patience());
}

std::variant<DebuggerProgram, Finding> find_debugger(const std::string& name, const Environment& program_environment,
                                                     PrivateFolder& folder, const DebuggerTrial& trial) {
    Environment environment = clean_environment(program_environment, folder);
    const auto path = locate(name);
    if (!path) {
        return error("debugger.not-found", fmt::format("cannot find {}", name),
                     "install gdb (`apt install gdb`) or cuda-gdb (part of the CUDA toolkit), or name one with "
                     "--debugger PATH");
    }
    auto outcome = try_start(*path, environment, trial);
    if (const auto* debugger = std::get_if<DebuggerProgram>(&outcome)) return *debugger;

    // One from a cluster's module system may need the library path after all.
    if (const std::string libraries = Environment::current().get("LD_LIBRARY_PATH"); !libraries.empty()) {
        environment.set("LD_LIBRARY_PATH", libraries);
        auto second = try_start(*path, environment, trial);
        if (const auto* debugger = std::get_if<DebuggerProgram>(&second)) return *debugger;
    }
    const Answer& failure = std::get<Answer>(outcome);
    const std::string remedy =
        failure.has_timed_out ? "if it is only slow, raise PYCUDADBG_DEBUGGER_TIMEOUT" : "install what it lacks";
    return error("debugger.will-not-start", fmt::format("{} does not start: {}", path->string(), failure.text),
                 remedy + ", or choose another with --debugger");
}

std::vector<std::string> debugger_candidates(const std::string& choice, const Environment& program_environment) {
    if (choice != "auto") return {choice};
    if (can_use_gpu(program_environment)) return {"cuda-gdb", "gdb"};
    return {"gdb", "cuda-gdb"};
}

DebuggerProgram choose_debugger(const std::string& choice, const Environment& program_environment,
                                PrivateFolder& folder, const FindingSink& report, const DebuggerTrial& trial) {
    const auto names = debugger_candidates(choice, program_environment);
    std::vector<Finding> problems;
    for (const std::string& name : names) {
        auto outcome = find_debugger(name, program_environment, folder, trial);
        if (const auto* debugger = std::get_if<DebuggerProgram>(&outcome)) {
            for (Finding& problem : problems) {
                problem.status = Finding::Status::warning;
                problem.cause += fmt::format("; using {}", debugger->path.string());
                report(problem);
            }
            return *debugger;
        }
        // An absent first choice is ordinary; a broken one is worth knowing about.
        auto& problem = std::get<Finding>(outcome);
        if (problem.code != "debugger.not-found" || (problems.empty() && name == names.back())) {
            if (names.size() > 1 && problem.code == "debugger.not-found") problem.cause = "cannot find gdb or cuda-gdb";
            problems.push_back(std::move(problem));
        }
    }
    throw FatalError(problems.front());
}

}  // namespace pycudadbg::core
