#include "runtime/agent/latch.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <atomic>
#include <climits>
#include <ctime>
#include <optional>
#include <utility>

#include "runtime/agent/agent.hpp"
#include "runtime/agent/tracer.hpp"
#include "runtime/support/freestanding.hpp"

namespace pycudadbg::runtime {
namespace {

constexpr int monitored_line = 1 << 5;  // sys.monitoring.events.LINE

// An audit hook or a finaliser that runs in the agent's start may need a lock of a waiting thread's. The wait is in
// slices, so that a stop in the debugger costs only one.
constexpr timespec wait_slice{.tv_sec = 0, .tv_nsec = 100'000'000};
constexpr int most_wait_slices = 20;

enum class State : int { open, closed, overdue };  // NOLINT(performance-enum-size): it is a futex.

std::atomic<State> state = State::open;
std::atomic<PyThreadState*> keeper = nullptr;
std::optional<int> tool_id;

bool change_state(State from, State to) { return state.compare_exchange_strong(from, to); }

template <class... Arguments>
bool call_monitoring(const char* function, const char* format, Arguments... arguments) {
    const ExceptionPutAside exception;
    const Reference result(PyObject_CallMethod(PySys_GetObject("monitoring"), function, format, arguments...));
    return result.get() != nullptr;
}

PyObject* on_line(PyObject* /*module*/, PyObject* arguments) {
    wait_at_latch();
    return tell_agent_of_line(arguments);
}

void claim_lines() {
    static PyMethodDef definition{"on_line", on_line, METH_VARARGS};
    // Never freed, as threads will be waiting in it when the agent's takes its place.
    PyObject* callback = PyCFunction_NewEx(&definition, nullptr, nullptr);
    for (const int id : {4, 3, 0, 5, 2, 1}) {  // As tool_id.py prefers them.
        if (!call_monitoring("use_tool_id", "is", id, "pycudadbg")) continue;
        tool_id = id;
        call_monitoring("register_callback", "iiO", id, monitored_line, callback);
        call_monitoring("set_events", "ii", id, monitored_line);
        return;
    }
}

void give_up_lines(int id) {
    call_monitoring("set_events", "ii", id, 0);
    call_monitoring("register_callback", "iiz", id, monitored_line, nullptr);
    call_monitoring("free_tool_id", "i", id);
}

bool has_monitoring() { return python_minor() >= 12; }

}  // namespace

bool close_latch() {
    if (!change_state(State::open, State::closed)) return false;
    keeper = PyThreadState_Get();
    return true;
}

void open_latch() {
    keeper = nullptr;
    state = State::open;
    call(SYS_futex, word(&state), FUTEX_WAKE_PRIVATE, INT_MAX);
}

void wait_at_latch() {
    if (state != State::closed || PyThreadState_Get() == keeper) return;
    PyThreadState* thread = PyEval_SaveThread();
    for (int slices = 1; state == State::closed; ++slices) {
        call(SYS_futex, word(&state), FUTEX_WAIT_PRIVATE, static_cast<int>(State::closed), word(&wait_slice));
        if (slices >= most_wait_slices) change_state(State::closed, State::overdue);
    }
    PyEval_RestoreThread(thread);
}

LinesLatched::LinesLatched() {
    if (has_monitoring()) {
        PyThreadState_EnterTracing(keeper);
        if (!has_agent()) claim_lines();
    } else {
        prepare_tracer();
        suspend_tracing(keeper);
    }
    wake_agent();
}

LinesLatched::~LinesLatched() {
    if (has_monitoring()) {
        if (const auto id = std::exchange(tool_id, std::nullopt); id && !has_agent()) give_up_lines(*id);
        PyThreadState_LeaveTracing(keeper);
    } else {
        if (!has_agent()) stop_tracer();
        resume_tracing(keeper);
    }
}

PyObject* latch_tool_id(PyObject* /*module*/, PyObject* /*nothing*/) {
    return tool_id ? Py_BuildValue("i", *tool_id) : new_none();
}

}  // namespace pycudadbg::runtime
