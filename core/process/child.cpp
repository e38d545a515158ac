#include "core/process/child.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

// Boost.Process 1.81 uses these without including them.
#include <boost/optional.hpp>
#include <boost/type_traits.hpp>
// clang-format would sort them after it.
#include <boost/asio/io_context.hpp>
#include <boost/process/v2/default_launcher.hpp>
#include <boost/process/v2/process.hpp>
#include <csignal>
#include <cstring>

#include "core/process/event_loop.hpp"
#include "core/process/signals.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

using Launcher = boost::process::v2::posix::default_launcher;

// A Boost.Process initialiser: the launcher calls these members around fork and exec.
struct Preparation {
    const Command& command;
    const Child::Setup& setup;
    const char* const* environment = nullptr;
    pid_t parent = getpid();

    template <class... Ignored>
    boost::system::error_code on_setup(Launcher& launcher, Ignored&&... /*unused*/) const {
        launcher.env = environment;
        if (setup.kept_descriptor >= 0) launcher.fd_whitelist.push_back(setup.kept_descriptor);
        for (const auto& [theirs, ours] : setup.streams) launcher.fd_whitelist.push_back(theirs);
        if (!setup.inherit_descriptors) return {};
        // All our own descriptors close on exec, so the rest were given to us.
        for (const Path& entry : list_folder("/proc/self/fd")) {
            const int descriptor = parse_number<int>(entry.filename().native()).value_or(0);
            if (descriptor > STDERR_FILENO && fcntl(descriptor, F_GETFD) == 0) {
                launcher.fd_whitelist.push_back(descriptor);
            }
        }
        return {};
    }

    template <class... Ignored>
    boost::system::error_code on_exec_setup(Launcher& /*launcher*/, Ignored&&... /*unused*/) const {
        if (setup.ends_with_us) prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (setup.kept_descriptor >= 0) fcntl(setup.kept_descriptor, F_SETFD, 0);
        if (getppid() != parent) _exit(EXIT_FAILURE);
        bool ready = (!setup.group || setpgid(0, number(*setup.group)) == 0) && (!setup.own_session || setsid() > 0);
        for (const auto& [theirs, ours] : setup.streams) ready = ready && dup2(ours, theirs) >= 0;
        ready = ready && chdir(command.folder.c_str()) == 0;
        if (!ready) return {errno, boost::system::system_category()};
        Signals::unblock_all();
        return {};
    }

    // Boost would call exit(), and so run our exit handlers in the child.
    template <class... Ignored>
    void on_exec_error(Launcher& /*launcher*/, Ignored&&... /*unused*/) const {
        _exit(EXIT_FAILURE);
    }
};

}  // namespace

std::string signal_name(int signal) {
    static const std::map<int, const char*> names = {
        {SIGHUP, "SIGHUP"},   {SIGINT, "SIGINT"},   {SIGQUIT, "SIGQUIT"}, {SIGILL, "SIGILL"},
        {SIGTRAP, "SIGTRAP"}, {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
        {SIGKILL, "SIGKILL"}, {SIGUSR1, "SIGUSR1"}, {SIGSEGV, "SIGSEGV"}, {SIGUSR2, "SIGUSR2"},
        {SIGPIPE, "SIGPIPE"}, {SIGALRM, "SIGALRM"}, {SIGTERM, "SIGTERM"}, {SIGSYS, "SIGSYS"}};
    const auto found = names.find(signal);
    return found != names.end() ? found->second : "signal " + std::to_string(signal);
}

std::string describe(ExitStatus status) {
    if (status.signal != 0) return "was killed by " + signal_name(status.signal);
    return "exited with status " + std::to_string(status.code);
}

ExitStatus exit_status_of(int wait_status) {
    if (WIFSIGNALED(wait_status)) return {128 + WTERMSIG(wait_status), WTERMSIG(wait_status)};
    return {WEXITSTATUS(wait_status), 0};
}

void become(const Path& program, std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), program);
    std::vector<char*> argv(arguments.size() + 1);
    std::ranges::transform(arguments, argv.begin(), [](std::string& word) { return word.data(); });
    execv(program.c_str(), argv.data());
    write_all(STDERR_FILENO, fmt::format("pycudadbg: cannot run {}: {}\n", program.string(), std::strerror(errno)));
    _exit(127);
}

Child::Child(const Command& command, const Setup& setup) {
    const auto assignments = command.environment.assignments();
    std::vector<const char*> environment(assignments.size() + 1);
    std::ranges::transform(assignments, environment.begin(), &std::string::c_str);

    boost::asio::io_context io;
    boost::system::error_code problem;
    Launcher launcher;
    auto process = launcher(io.get_executor(), problem, command.program, command.arguments,
                            Preparation{command, setup, environment.data()});
    pid_ = ProcessId{launcher.pid};
    if (problem) {
        if (launcher.pid > 0) reap(0);
        throw std::system_error(problem.value(), std::generic_category());
    }
    // Boost's handle neither reaps what it kills nor tells a signal from an exit code.
    process.detach();
}

Child::~Child() { kill_and_wait(); }

void Child::signal(int signal) const {
    if (!status_) kill(number(pid_), signal);
}

std::optional<ExitStatus> Child::try_wait() {
    reap(WNOHANG);
    return status_;
}

ExitStatus Child::kill_and_wait() {
    signal(SIGKILL);
    reap(0);
    return status_.value_or(ExitStatus{});
}

void Child::reap(int options) {
    int raw = 0;
    if (status_ || TEMP_FAILURE_RETRY(waitpid(number(pid_), &raw, options)) <= 0) return;
    status_ = exit_status_of(raw);
}

Finding cannot_launch(const Command& command, const std::system_error& problem) {
    return error("launch.failed", fmt::format("cannot run {}: {}", command.program.string(), problem.code().message()),
                 "check that it runs by itself; a script needs a #! line that names an interpreter that exists");
}

ExitStatus run_in_foreground(const Command& command, const std::map<int, int>& streams) {
    EventLoop loop;
    std::optional<Child> child;
    const Signals signals(loop, {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD}, [&](Signals::Signal signal) {
        if (signal.number != SIGCHLD && !signal.from_terminal) child->signal(signal.number);
    });
    child.emplace(command, Child::Setup{.streams = streams, .inherit_descriptors = true});
    while (!child->try_wait()) loop.run_once();
    return *child->try_wait();
}

Answer ask(const Command& command, std::chrono::seconds limit) {
    const Descriptor nothing(checked(open("/dev/null", O_RDONLY | O_CLOEXEC), "/dev/null"));
    Pipe pipe;
    std::optional<Child> child;
    try {
        child.emplace(command,
                      Child::Setup{.streams = {{0, nothing.get()}, {1, pipe.writer.get()}, {2, pipe.writer.get()}}});
    } catch (const std::system_error& problem) {
        return {false, problem.code().message()};
    }
    pipe.writer = {};

    std::string output;
    EventLoop loop;
    EventLoop::Watch reading;
    reading = loop.on_readable(pipe.reader.get(), [&] {
        if (const auto chunk = read_some(pipe.reader.get())) {
            output += *chunk;
        } else {
            reading.reset();
        }
    });
    // A process closes its streams a moment before it can be reaped.
    const auto tick = loop.every(std::chrono::milliseconds(1), [] {});
    if (!loop.run_until([&] { return !reading && child->try_wait(); }, limit)) {
        return {.text = fmt::format("it did not answer in {} s", limit.count()), .has_timed_out = true};
    }
    const ExitStatus status = *child->try_wait();
    return {status.code == 0, status.code == 0 ? output
                                               : fmt::format("it {}: {}", describe(status),
                                                             replace_all(std::string(trim(output)), "\n", " "))};
}

bool holds_in_child(const std::function<bool()>& test) {
    const pid_t child = checked(fork(), "fork");
    if (child == 0) _exit(test() ? EXIT_SUCCESS : EXIT_FAILURE);
    int status = 0;
    return TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

}  // namespace pycudadbg::core
