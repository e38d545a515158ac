// Preloaded by `catch` and `run`. Its handler takes the place of the default action for the signals of a crash, and
// holds the process until the launcher has looked at it. The program still sees SIG_DFL there, and its own handlers
// come first, except under `run`: a debugger must see a crash before they have changed anything.
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "runtime/preload/fault_mask.hpp"
#include "runtime/preload/next_function.hpp"
#include "runtime/support/channel.hpp"
#include "runtime/support/freestanding.hpp"
#include "runtime/support/late_python.hpp"
#include "runtime/support/python_hooks.hpp"

// Null unless the program starts with a sanitizer.
extern "C" {
[[gnu::weak]] void __sanitizer_set_death_callback(void (*callback)());
[[gnu::weak]] int __asan_report_present();
[[gnu::weak]] const char* __asan_get_report_description();
}

namespace pycudadbg::runtime {
namespace {

using Action = struct sigaction;

constexpr std::size_t signal_stack_size = 64U << 10U;

constexpr const char* last_words_source =
#include "last_words.inc"
    ;

bool is_watching = false;
bool comes_first = false;
std::array<Action, NSIG> programs_actions;
bool has_told_of_death = false;
pid_t watched_rank = 0;  // The process whose ending is reported too. Its forks are only its workers.
pthread_key_t signal_stack_key;

int set_action(int signal, const Action* action, Action* previous) {
    return next<&sigaction>("sigaction")(signal, action, previous);
}

// It arrives as the handler returns, where the first one did.
void raise_on_return(int signal, siginfo_t* information) {
    const std::uint64_t only_this = std::uint64_t{1} << (signal - 1);
    call(SYS_rt_sigprocmask, SIG_BLOCK, word(&only_this), 0, sizeof only_this);
    if (call(SYS_rt_tgsigqueueinfo, getpid(), call(SYS_gettid), signal, word(information)) != 0) raise(signal);
}

// Says whether the signal is to come again, and is not to be acted on now.
bool is_put_off(int signal, siginfo_t* information, void* context, bool is_fatal) {
    const bool was_sent = information->si_code <= 0;
    if (was_sent && is_feigned_blocked(signal)) {
        sigaddset(&static_cast<ucontext_t*>(context)->uc_sigmask, signal);
    } else {
        const protocol::Crash crash{reinterpret_cast<std::uintptr_t>(information),
                                    reinterpret_cast<std::uintptr_t>(context), pthread_self()};
        const bool is_told = (signal != SIGTERM || getpid() == watched_rank) && !has_told_of_death;
        if (!is_told || offer(protocol::Crashed{signal, reinterpret_cast<std::uintptr_t>(&crash), is_fatal}) !=
                            protocol::Answer::raise_again)
            return false;
    }
    raise_on_return(signal, information);
    return true;
}

void on_fatal_signal(int signal, siginfo_t* information, void* context) {
    if (is_put_off(signal, information, context, true)) return;
    // So that a core dump shows what it would have without us.
    const Action default_action{};
    set_action(signal, &default_action, nullptr);
    raise_on_return(signal, information);
}

void on_handled_signal(int signal, siginfo_t* information, void* context) {
    if (is_feigned_blocked(signal)) return on_fatal_signal(signal, information, context);
    if (is_put_off(signal, information, context, false)) return;
    const Action action = programs_actions[signal];
    const Action default_action{};
    if ((action.sa_flags & SA_RESETHAND) != 0) sigaction(signal, &default_action, nullptr);
    (action.sa_flags & SA_SIGINFO) != 0 ? action.sa_sigaction(signal, information, context) : action.sa_handler(signal);
}

// What is installed in place of the action that the program asks for.
Action stand_in_for(const Action& action) {
    Action ours = action;
    if (action.sa_handler == SIG_DFL) {
        ours.sa_sigaction = on_fatal_signal;
        ours.sa_flags = SA_SIGINFO | SA_ONSTACK;
        sigfillset(&ours.sa_mask);
    } else if (comes_first && action.sa_handler != SIG_IGN) {
        ours.sa_sigaction = on_handled_signal;
        ours.sa_flags = static_cast<int>((action.sa_flags | SA_SIGINFO) & ~SA_RESETHAND);
    }
    return ours;
}

// A sanitizer ends the process with no signal, unless it is told to abort. So does its search for leaks, which comes
// after Python has ended, and is no crash.
void on_sanitizer_error() {
    const bool is_asans = &__asan_report_present != nullptr && __asan_report_present() != 0;
    if (!is_asans && Py_IsInitialized() == 0) return;
    ucontext_t context{};
    getcontext(&context);
    const protocol::Crash crash{
        .context = reinterpret_cast<std::uintptr_t>(&context),
        .pthread = pthread_self(),
        .description = is_asans ? reinterpret_cast<std::uintptr_t>(__asan_get_report_description()) : 0};
    report(protocol::SanitizerError{reinterpret_cast<std::uintptr_t>(&crash)});
    has_told_of_death = true;
}

bool is_watched(int signal) {
    return is_watching &&
           (std::ranges::count(protocol::crash_signals, signal) > 0 || (signal == SIGTERM && watched_rank != 0));
}

// A thread that has overflowed its stack needs another for the handler.
void add_signal_stack() {
    void* memory =
        mmap(nullptr, signal_stack_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED) return;
    const stack_t stack{memory, 0, signal_stack_size};
    sigaltstack(&stack, nullptr);
    pthread_setspecific(signal_stack_key, memory);
}

void remove_signal_stack(void* memory) {
    const stack_t none{nullptr, SS_DISABLE, 0};
    sigaltstack(&none, nullptr);
    munmap(memory, signal_stack_size);
}

struct ThreadStart {
    void* (*function)(void*);
    void* argument;
    unsigned feigned_blocks;
};

void* start_thread(void* given) {
    const ThreadStart start = *static_cast<ThreadStart*>(given);
    std::free(given);
    inherit_feigned_blocks(start.feigned_blocks);
    add_signal_stack();
    return start.function(start.argument);
}

void install_stand_in(int signal) {
    Action action{};
    if (sigaction(signal, nullptr, &action) == 0 && (comes_first || action.sa_handler == SIG_DFL))
        sigaction(signal, &action, nullptr);
}

int report_uncaught(std::string_view event, PyObject* arguments) {
    if (event != "sys.excepthook" || getpid() != watched_rank) return 0;
    const ExceptionPutAside exception;
    const Reference globals(run_python(last_words_source, protocol::agent_file));
    const Reference words(globals.get() == nullptr
                              ? nullptr
                              : PyObject_CallObject(PyDict_GetItemString(globals.get(), "describe"), arguments));
    char* text = nullptr;
    long size = 0;
    std::array<char, 1> answer{};
    if (words.get() != nullptr && PyBytes_AsStringAndSize(words.get(), &text, &size) == 0 && size > 0)
        ask(protocol::UncaughtException{text_at({text, static_cast<std::size_t>(size)})}, answer);
    return 0;
}

[[gnu::noinline]] void watch_for_crashes() {
    const protocol::Answer answer = offer(protocol::CrashHandlerOffered{});
    is_watching =
        answer != protocol::Answer::ignored && pthread_key_create(&signal_stack_key, remove_signal_stack) == 0;
    if (!is_watching) return;
    add_signal_stack();
    comes_first = answer == protocol::Answer::come_first;
    if (comes_first) keep_faults_unblocked();
    for (const int signal : protocol::crash_signals) install_stand_in(signal);
    if (&__sanitizer_set_death_callback != nullptr) __sanitizer_set_death_callback(on_sanitizer_error);
    if (answer != protocol::Answer::watch_ending) return;
    watched_rank = getpid();
    install_stand_in(SIGTERM);
    add_audit_hook(report_uncaught);
}

[[gnu::constructor]] void start(int /*argc*/, char** /*argv*/, char** environment) {
    if (find_launcher(environment))
        &Py_IsInitialized != nullptr ? watch_for_crashes() : await_python(watch_for_crashes);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

[[gnu::visibility("default")]] int sigaction(int signal, const Action* action, Action* previous) noexcept {
    if (!is_watched(signal)) return set_action(signal, action, previous);
    const Action before = programs_actions[signal];
    const Action ours = action != nullptr ? stand_in_for(*action) : Action{};
    if (action != nullptr) programs_actions[signal] = *action;
    const int result = set_action(signal, action != nullptr ? &ours : nullptr, previous);
    if (result == 0 && previous != nullptr && previous->sa_sigaction == on_fatal_signal) *previous = {};
    if (result == 0 && previous != nullptr && previous->sa_sigaction == on_handled_signal) *previous = before;
    return result;
}

[[gnu::visibility("default")]] sighandler_t signal(int number, sighandler_t handler) noexcept {
    if (!is_watched(number)) return next<&::signal>("signal")(number, handler);
    Action action{};
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART;
    Action previous{};
    return sigaction(number, &action, &previous) == 0 ? previous.sa_handler : SIG_ERR;
}

[[gnu::visibility("default")]] int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                                  void* (*function)(void*), void* argument) noexcept {
    const auto create = next<&::pthread_create>("pthread_create");
    auto* start = is_watching ? static_cast<ThreadStart*>(std::malloc(sizeof(ThreadStart))) : nullptr;
    if (start == nullptr) return create(thread, attributes, function, argument);
    *start = {function, argument, feigned_blocks()};
    const int result = create(thread, attributes, start_thread, start);
    if (result != 0) std::free(start);
    return result;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace pycudadbg::runtime
