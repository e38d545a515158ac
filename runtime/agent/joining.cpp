#include "runtime/agent/joining.hpp"

#include <link.h>
#include <pthread.h>

#include <csignal>
#include <utility>

#include "runtime/agent/agent.hpp"
#include "runtime/agent/latch.hpp"
#include "runtime/support/channel.hpp"
#include "runtime/support/freestanding.hpp"
#include "runtime/support/late_python.hpp"

// The runtime does not link to libc, but any Python has it.
#pragma weak dl_iterate_phdr
#pragma weak pthread_create
#pragma weak pthread_detach
#pragma weak pthread_sigmask
#pragma weak sigfillset

extern "C" {
[[gnu::visibility("default")]] pycudadbg::protocol::SocketPath pycudadbg_joining_socket{};
}

namespace pycudadbg::runtime {
namespace {

void tell_of_failure(std::string_view why) {
    PathBuffer usual;
    usual.assign({launchers_socket()});
    turn_to_attached_launcher(pycudadbg_joining_socket.data());
    report(protocol::AgentFailed{text_at(why)});
    turn_to_attached_launcher(usual.view());
}

void tell_of_exception() {
    PyObject* kind = nullptr;
    PyObject* value = nullptr;
    PyObject* traceback = nullptr;
    PyErr_Fetch(&kind, &value, &traceback);
    const Reference text(PyObject_Repr(value != nullptr ? value : kind));
    const char* described = text.get() != nullptr ? PyUnicode_AsUTF8(text.get()) : nullptr;
    PathBuffer why;
    tell_of_failure(why.assign({"its start raised ", described != nullptr ? described : "an exception"}));
    for (PyObject* part : {kind, value, traceback}) Py_DecRef(part);
}

// The program may have opened it with RTLD_LOCAL.
void find_python() {
    const auto note_if_python = [](dl_phdr_info* library, std::size_t /*size*/, void* found) {
        if (std::string_view(library->dlpi_name).find("libpython3.") == std::string_view::npos) return 0;
        *static_cast<const char**>(found) = library->dlpi_name;
        return 1;
    };
    const char* library = nullptr;
    if (dl_iterate_phdr(note_if_python, static_cast<void*>(&library)) != 0) bind_to_python(library);
}

// To the compiler an address never changes, so what follows find_python() must not be merged with what came before.
[[gnu::noinline]] bool has_python() {
    asm volatile("");
    return &Py_IsInitialized != nullptr;
}

// False if there is nothing more to do.
bool turn_to_launcher() {
    if (launchers_socket() == pycudadbg_joining_socket.data()) return false;
    if (!has_joined && has_agent() && offer(protocol::OpenToDebuggers{}) != protocol::Answer::ignored) {
        tell_of_failure("it is under `pycudadbg run`, which controls its Python");
        return false;
    }
    turn_to_attached_launcher(pycudadbg_joining_socket.data());
    // A fork is not followed, and its agent must find that out.
    if (!std::exchange(has_joined, true))
        __register_atfork(
            nullptr, nullptr, [] { ++pycudadbg_wakes; }, nullptr);
    return true;
}

// Several threads may be sent here, and free-threaded ones at once.
void join_now() {
    if (!close_latch()) return wait_at_latch();
    const ExceptionPutAside exception;
    if (turn_to_launcher()) {
        const LinesLatched latched;
        if (!start_agent()) tell_of_exception();
    }
    open_latch();
}

void* join_with_gil(void* /*nothing*/) {
    const int state = PyGILState_Ensure();
    join_now();
    PyGILState_Release(state);
    return nullptr;
}

// It must take none of the program's signals.
void join_in_a_thread() {
    sigset_t all;
    sigset_t usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    pthread_t thread{};
    const bool has_started = pthread_create(&thread, nullptr, join_with_gil, nullptr) == 0;
    pthread_sigmask(SIG_SETMASK, &usual, nullptr);
    has_started ? static_cast<void>(pthread_detach(thread)) : tell_of_failure("it cannot start another thread");
}

[[gnu::noinline]] void join_python(bool may_run) {
    if (Py_IsInitialized() == 0) {
        if (turn_to_launcher()) start_agent_with_python();
        return;
    }
    if (may_run && can_run_python()) return join_now();
    // Better than a thread, as a program that has ever had a second one is slower for good.
    const auto pending_call = [](void* /*nothing*/) {
        join_now();
        return 0;
    };
    const bool is_main = can_run_python() && &_PyOS_IsMainThread != nullptr && _PyOS_IsMainThread() != 0;
    if (!is_main || Py_AddPendingCall(pending_call, nullptr) != 0) join_in_a_thread();
}

}  // namespace

void join_launcher(bool may_run) {
    if (!has_python()) find_python();
    has_python() ? join_python(may_run) : tell_of_failure("the program does not export Python's API to libraries");
}

// A script of remote execution's imports the runtime as an extension, which then does not become a module.
extern "C" [[gnu::visibility("default")]] PyObject* PyInit_pycudadbg() {  // NOLINT(readability-identifier-naming)
    join_launcher(true);
    PyErr_SetNone(PyExc_ImportError);
    return nullptr;
}

}  // namespace pycudadbg::runtime
