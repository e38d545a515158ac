// What the runtime and the launcher say to each other. Each exchange is one connection to the
// launcher's socket, so no descriptor of ours stays open in the program.
#pragma once

#include <array>
#include <csignal>
#include <cstddef>
#include <cstdint>

namespace pycudadbg::protocol {

inline constexpr const char* socket_variable = "PYCUDADBG_SOCKET";
inline constexpr const char* modules_variable = "PYCUDADBG_MODULES";  // The debug build to load.
// Comes before LD_AUDIT's name in a process that could not start with an audit library.
inline constexpr const char* set_aside_prefix = "PYCUDADBG_SET_ASIDE_";
inline constexpr std::uint32_t version = 2;

enum class Topic : std::uint32_t {
    python_started,
    library_opened,
    library_closed,
    open_to_debuggers,
    forked,         // By the child. The address is the parent's id.
    agent_offered,  // The address is where calls are injected.
    agent_asks,  // The question is at the address, and the answer is not an Answer: both are texts with NULs between.
    call_log_offered,  // The address is the id of the shared memory that holds the process's record.
    cuda_error,        // The address is the result, and the size the entry point's index in the record.
    crash_handler_offered,
    uncaught_exception,  // As with agent_asks: its text, then the function, file and line of each frame.
    crashed,             // The address is that of a Crash, and the size is the signal.
    kernel_met,          // The address is in the code that launches it.
    sanitizer_error,     // As with crashed, but with no signal: a sanitizer is about to end the process.
};

inline constexpr const char* agent_file = "<frozen importlib pycudadbg>";  // As its frames name it.
inline constexpr int cancel_signal = 63;                                   // It ends an expression in the main thread.
inline constexpr std::size_t longest_answer = 100'000;

inline constexpr std::size_t longest_library_name = 4096;

// The library's name follows in the same message, as the loader spells it.
struct Report {
    std::uint32_t version = protocol::version;
    Topic topic = Topic::python_started;
    std::uint64_t address = 0;  // For a library, its load bias.
    std::uint64_t size = 0;
    std::int64_t thread = 0;
};

inline constexpr std::array crash_signals = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};

// What a signal handler was given: a siginfo_t and a ucontext_t.
struct Crash {
    std::uint64_t information = 0;
    std::uint64_t context = 0;
    std::uint64_t pthread = 0;
    std::uint64_t description = 0;  // With no signal, a C string in place of the siginfo_t.
};

enum class Answer : std::uint8_t {
    ignored,       // This process is not debugged: it need not report again.
    proceed,       // Nothing needs doing.
    stop,          // Trap into the debugger, which has work to do.
    stop_twice,    // cuda-gdb greets the driver at the stop after the one that loaded its symbols.
    watch_ending,  // To a crash handler: also report SIGTERM and an uncaught exception.
    admit_anyone,  // Let any debugger attach despite Yama, and report that.
    glue_kernel,   // It is not the user's, so its launches need not always block.
};

}  // namespace pycudadbg::protocol
