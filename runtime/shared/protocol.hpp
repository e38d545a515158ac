// What the runtime and the launcher say to each other. Each exchange is one connection to the
// launcher's socket, so no descriptor of ours stays open in the program.
#pragma once

#include <array>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <variant>

#include "runtime/shared/rings.hpp"

namespace pycudadbg::protocol {

inline constexpr const char* socket_variable = "PYCUDADBG_SOCKET";
inline constexpr const char* modules_variable = "PYCUDADBG_MODULES";  // The debug build to load.
// Comes before LD_AUDIT's name in a process that could not start with an audit library.
inline constexpr const char* set_aside_prefix = "PYCUDADBG_SET_ASIDE_";
inline constexpr std::uint32_t version = 9;

// A message is one of these. Addresses are the program's.
struct PythonStarted {};
struct OpenToDebuggers {};
struct CrashHandlerOffered {};
// By the child.
struct Forked {
    std::int64_t parent = 0;
};
// The library's name follows the report, as the loader spells it.
struct LibraryOpened {
    std::uint64_t load_bias = 0;
};
struct LibraryClosed {
    std::uint64_t load_bias = 0;
};
// Its answer, if any, is an ExpectedLibrary. See runtime/preload/reserved_place.hpp.
struct PlaceOffered {};
struct ExpectedLibrary {
    std::uint64_t size = 0;  // In memory.
    std::array<char, 4096> path{};
};
struct PlaceReserved {
    std::uint64_t address = 0;
};
struct AgentOffered {
    std::uint64_t injected_call = 0;  // Where a thread can be sent to wake the agent.
};
// Fields with NULs between them.
struct Text {
    std::uint64_t address = 0;
    std::uint64_t size = 0;
};
// To a launcher that has attached.
struct AgentFailed {
    Text why;
};
// Its answer is not an Answer, but such fields too. See gdb/python/agent_messages.hpp.
struct AgentAsks {
    Text question;
};
struct JitOffered {};
// Likewise, of kernels that are compiled at run time. See runtime/agent/jit/launcher.py.
struct JitAsks {
    Text question;
};
// Its text, then the function, file and line of each frame.
struct UncaughtException {
    Text description;
};
struct CallLogOffered {
    int shared_memory = -1;  // Its System V id, unless it could not be made.
};
// With no image, the name of its file follows the report.
struct ModuleLoaded {
    std::uint64_t handle = 0;
    std::uint64_t image = 0;
    bool is_library = false;  // The handle is a CUlibrary, not a CUmodule.
};
struct ModuleUnloaded {
    std::uint64_t handle = 0;
};
// Its answer is a KernelVerdict.
struct KernelMet {
    Text symbol;
    std::uint64_t module = 0;    // The handle, if the driver tells it.
    std::uint64_t launcher = 0;  // In the code that launches it.
    std::uint64_t threads = 0;   // Of this launch.
    int architecture = 0;        // The GPU's, as 90 for sm_90.
};
struct KernelVerdict {
    bool is_glue = false;  // It is not the user's, so its launches need not always block.
    bool needs_debugger = false;
    bool can_be_copied = false;
    bool is_stepped_into = false;
    std::uint32_t copy = 0;  // That of its module to launch in its place, if there is one. See kernel_copy.hpp.
};
struct CopyLoaded {
    std::uint32_t copy = 0;
    int result = 0;
};
// A kernel that needs the debugger is about to be launched.
struct LaunchDue {};
// From a thread of the driver's, which then waits for a debugger.
struct GpuFaulted {};
// A graph is about to be replayed, though memory that one of its kernels was given has been freed.
struct GraphInputFreed {
    std::uint64_t replay = 0;  // These are sequence numbers in their rings.
    std::uint64_t node = 0;
    std::uint64_t allocation = 0;
};
// Its answer is `proceed` if such launches match the one that is to be captured.
struct LaunchSiteMet {
    call_log::InternId kernel{};
    bool has_stacks = false;  // Otherwise only the kernel is asked about.
    call_log::InternId stack{};
    call_log::InternId backward_caller{};
};
// See chosen_launch.hpp.
struct LaunchChosen {};
// Its answer is a ParameterUses. See operation_log.hpp.
struct KernelToCheck {
    call_log::InternId kernel{};
};
// The operation log has more that can be read.
struct OperationsLogged {
    bool is_urgent = false;  // Otherwise the program need not wait until they have been.
};
struct CudaError {
    int result = 0;
    std::size_t entry_point = 0;  // Its index in the call log.
};
struct Crashed {
    int signal = 0;
    std::uint64_t crash = 0;  // The address of a Crash.
    bool is_fatal = true;     // Otherwise the program has a handler for it.
};
// A sanitizer is about to end the process.
struct SanitizerError {
    std::uint64_t crash = 0;
};

using Message = std::variant<PythonStarted, OpenToDebuggers, CrashHandlerOffered, Forked, LibraryOpened, LibraryClosed,
                             PlaceOffered, PlaceReserved, AgentOffered, AgentFailed, AgentAsks, JitOffered, JitAsks,
                             UncaughtException, CallLogOffered, ModuleLoaded, ModuleUnloaded, KernelMet, CopyLoaded,
                             LaunchDue, GpuFaulted, GraphInputFreed, LaunchSiteMet, LaunchChosen, KernelToCheck,
                             OperationsLogged, CudaError, Crashed, SanitizerError>;

// What an injected call is to do. Any other number is the pthread_t of a thread to interrupt.
enum class InjectedWork : std::uint64_t {
    wake,
    visit,      // Serve one request, if this thread can run Python.
    join_here,  // Start the agent for a launcher that has attached. Python code may run at this point.
    join_soon   // The same, where it may not.
};

// What the runtime exports for a launcher that has attached: the path of its socket, which that writes, and the
// function that stands for a trap, in which that sets a breakpoint. So no trap outlives the debugger.
inline constexpr const char* joining_socket_symbol = "pycudadbg_joining_socket";
inline constexpr const char* trap_site_symbol = "pycudadbg_trap_site";
inline constexpr const char* injected_call_symbol = "pycudadbg_injected_call";
inline constexpr const char* injected_call_exit_symbol = "pycudadbg_injected_call_exit";
inline constexpr const char* wakes_symbol = "pycudadbg_wakes";
inline constexpr const char* runtime_library = "libpycudadbg-runtime.so";
using SocketPath = std::array<char, 108>;

inline constexpr const char* agent_file = "<frozen importlib pycudadbg>";  // As its frames name it.
inline constexpr int cancel_signal = 63;                                   // It ends an expression in the main thread.
inline constexpr std::size_t longest_answer = 100'000;

inline constexpr std::size_t longest_library_name = 4096;

struct Report {
    std::uint32_t version = protocol::version;
    Message message;
    std::int64_t thread = 0;
};
static_assert(std::is_trivially_copyable_v<Report>, "it is sent as it lies in memory");

inline constexpr std::array crash_signals = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};

// What a signal handler was given: a siginfo_t and a ucontext_t.
struct Crash {
    std::uint64_t information = 0;
    std::uint64_t context = 0;
    std::uint64_t pthread = 0;
    std::uint64_t description = 0;  // With no signal, a C string in place of the siginfo_t.
};

enum class Answer : std::uint8_t {
    ignored,           // This process is not debugged: it need not report again.
    proceed,           // Nothing needs doing.
    stop,              // Trap into the debugger, which has work to do.
    stop_twice,        // cuda-gdb greets the driver at the stop after the one that loaded its symbols.
    watch_ending,      // To a crash handler: also report SIGTERM and an uncaught exception.
    admit_anyone,      // Let any debugger attach despite Yama, and report that.
    come_first,        // To a crash handler: report a signal before the program's own handler has it.
    raise_again,       // A debugger has come, and must see the signal for itself.
    check_operations,  // To JitOffered: also have PyTorch tell the interposer of its operations.
};

}  // namespace pycudadbg::protocol
