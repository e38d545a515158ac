// A hook on the evaluation of each frame turns tracing on for the frames that the agent wants, in whichever thread.
// The trace function is put straight into the thread's state, in front of the program's own if there is one, so
// that sys.gettrace() and coverage.py see no change.
//
// The hook costs C stack for each call, which 3.11 otherwise does without. So a thread that has gone deep takes the
// hook out, and until it is back every frame of every thread is traced.
#include "runtime/agent/tracer.hpp"

#include <array>
#include <cstdint>
#include <utility>

#include "runtime/agent/agent.hpp"
#include "runtime/agent/latch.hpp"
#include "runtime/agent/stack_depth.hpp"

namespace pycudadbg::runtime {
namespace {

using TraceFunction = int (*)(PyObject* context, PyObject* frame, int event, PyObject* argument);

constexpr int call_event = 0;
constexpr int line_event = 2;
constexpr int opcode_event = 7;

struct Layout {
    std::size_t thread_tracing_depth, thread_cframe, thread_profile_function, thread_trace_function;
    std::size_t frame_code, frame_globals;
    std::size_t frame_in_object;  // 0 where the frame is the object.
    std::uint8_t tracing_on;
};
constexpr Layout python_3_10{44, 48, 56, 64, 32, 48, 0, 1};
constexpr Layout python_3_11{44, 56, 64, 72, 32, 8, 24, 255};

Layout layout;
PyInterpreterState* interpreter = nullptr;  // Null in later versions.
long verdict_slot = 0;                      // Of each code object's extra data.
PyObject* wants = nullptr;
PyObject* on_event = nullptr;  // Null until the agent has started.

bool is_active = false;
bool hears_all = false;
unsigned long wakes_seen = 0;
std::uintptr_t generation = 1;
int deep_threads = 0;
std::array<bool, 1U << 16U> marked_lines;  // By their low bits.

template <class T>
T& field(void* object, std::size_t offset) {
    return *reinterpret_cast<T*>(static_cast<char*>(object) + offset);
}

bool is_woken() { return count_wakes() != wakes_seen; }

bool is_at_marked_line(PyObject* frame) {
    return marked_lines[static_cast<unsigned>(PyFrame_GetLineNumber(frame)) % marked_lines.size()];
}

void set_traced(PyThreadState* thread, bool is_traced);
bool stand_in_for_hook(PyObject* frame, int event);

int trace(TraceFunction theirs, PyObject* context, PyObject* frame, int event, PyObject* argument) {
    wait_at_latch();
    const bool is_all_wanted = hears_all || is_woken();
    // The agent asks for opcodes by the same flag as any other tracer would.
    if (theirs != nullptr && event != opcode_event && theirs(context, frame, event, argument) != 0) return -1;
    if (on_event == nullptr) {
        set_traced(PyThreadState_Get(), false);
        return 0;
    }
    if (deep_threads > 0 && !stand_in_for_hook(frame, event)) return -1;
    if (!is_all_wanted && event != opcode_event) {
        if (!is_active) set_traced(PyThreadState_Get(), false);
        if (event != line_event || !is_at_marked_line(frame)) return 0;
    }
    const Reference arguments(Py_BuildValue("OiiO", frame, event, static_cast<int>(argument != nullptr),
                                            argument != nullptr ? argument : frame));
    const Reference result(call_with_headroom(on_event, arguments.get()));
    return result.get() != nullptr ? 0 : -1;
}

// For a program with no trace function of its own. Nearly every event is a line that is of no interest.
int trace_alone(PyObject* context, PyObject* frame, int event, PyObject* argument) {
    const bool is_plain_line = event == line_event && is_active && !hears_all && deep_threads == 0 && !is_woken();
    return is_plain_line && !is_at_marked_line(frame) ? 0 : trace(nullptr, context, frame, event, argument);
}

// A program has few trace functions, so ours comes in a variant for each and needs no state for each thread.
constexpr std::size_t variant_count = 7;
std::array<TraceFunction, variant_count> programs_functions{};

template <std::size_t... index>
constexpr std::array<TraceFunction, variant_count> make_variants(std::index_sequence<index...> /*indices*/) {
    return {[](PyObject* context, PyObject* frame, int event, PyObject* argument) {
        return trace(programs_functions[index], context, frame, event, argument);
    }...};
}
constexpr auto variants = make_variants(std::make_index_sequence<variant_count>());

TraceFunction without_ours(TraceFunction function) {
    if (function == nullptr || function == trace_alone) return nullptr;
    for (std::size_t i = 0; i < variant_count; ++i) {
        if (variants[i] == function) return programs_functions[i];
    }
    return function;
}

TraceFunction with_ours(TraceFunction theirs) {
    if (theirs == nullptr) return trace_alone;
    for (std::size_t i = 0; i < variant_count; ++i) {
        if (programs_functions[i] == nullptr) programs_functions[i] = theirs;
        if (programs_functions[i] == theirs) return variants[i];
    }
    return theirs;
}

int& tracing_depth(PyThreadState* thread) { return field<int>(thread, layout.thread_tracing_depth); }
TraceFunction& trace_function(PyThreadState* thread) {
    return field<TraceFunction>(thread, layout.thread_trace_function);
}

[[gnu::always_inline]] inline void update_tracing_flag(PyThreadState* thread) {
    const bool has_function =
        trace_function(thread) != nullptr || field<void*>(thread, layout.thread_profile_function) != nullptr;
    *field<std::uint8_t*>(thread, layout.thread_cframe) =
        has_function && tracing_depth(thread) == 0 ? layout.tracing_on : 0;
}

[[gnu::always_inline]] inline void set_traced(PyThreadState* thread, bool is_traced) {
    const TraceFunction theirs = without_ours(trace_function(thread));
    trace_function(thread) = is_traced ? with_ours(theirs) : theirs;
    update_tracing_flag(thread);
}

[[gnu::cold]] int ask_if_wanted(PyThreadState* thread, void* frame, PyObject* code) {
    const std::uintptr_t asked_in = generation;
    ExceptionPutAside exception;
    suspend_tracing(thread);
    const Reference arguments(Py_BuildValue("OO", code, field<PyObject*>(frame, layout.frame_globals)));
    const Reference answer(call_with_headroom(wants, arguments.get()));
    resume_tracing(thread);
    if (answer.get() == nullptr) {
        if (PyErr_ExceptionMatches(PyExc_RecursionError) != 0) return 0;
        exception.drop();
        return -1;
    }
    const int is_true = PyObject_IsTrue(answer.get());
    _PyCode_SetExtra(code, verdict_slot, 2 * asked_in + is_true);
    return asked_in == generation ? is_true : 1;
}

// 1 or 0, kept with the code until the agent's config changes. -1 if a signal's handler has raised.
int is_wanted(PyThreadState* thread, void* frame) {
    auto* code = field<PyObject*>(frame, layout.frame_code);
    std::uintptr_t verdict = 0;
    _PyCode_GetExtra(code, verdict_slot, &verdict);
    return verdict / 2 == generation ? static_cast<int>(verdict % 2) : ask_if_wanted(thread, frame, code);
}

PyObject* evaluate_without_hook(PyThreadState* thread, void* frame, int is_throwing);

PyObject* evaluate_frame(PyThreadState* thread, void* frame, int is_throwing) {
    if (is_deep_in_stack()) return evaluate_without_hook(thread, frame, is_throwing);
    if (tracing_depth(thread) > 0) return _PyEval_EvalFrameDefault(thread, frame, is_throwing);
    const bool was_traced = without_ours(trace_function(thread)) != trace_function(thread);
    const std::uintptr_t began_in = generation;
    const int wanted = is_woken() ? 1 : is_wanted(thread, frame);
    set_traced(thread, wanted > 0 || deep_threads > 0);
    PyObject* result = _PyEval_EvalFrameDefault(thread, frame, wanted < 0 ? 1 : is_throwing);
    // If the caller has set a trace function of its own, it has lost ours.
    set_traced(thread, was_traced || began_in != generation || deep_threads > 0 || trace_function(thread) != nullptr);
    return result;
}

// Another's hook, such as that of torch.compile, is left in place.
void hook_frames() {
    if (interpreter == nullptr) return;
    const bool is_needed = (is_active || is_woken()) && deep_threads == 0;
    const FrameFunction current = _PyInterpreterState_GetEvalFrameFunc(interpreter);
    if (current == evaluate_frame || current == _PyEval_EvalFrameDefault)
        _PyInterpreterState_SetEvalFrameFunc(interpreter, is_needed ? evaluate_frame : _PyEval_EvalFrameDefault);
}

void trace_all_threads() {
    if (interpreter == nullptr) return;
    for (auto* thread = PyInterpreterState_ThreadHead(interpreter); thread != nullptr;
         thread = PyThreadState_Next(thread)) {
        set_traced(thread, is_active || is_woken());
    }
}

[[gnu::noinline]] PyObject* evaluate_without_hook(PyThreadState* thread, void* frame, int is_throwing) {
    ++deep_threads;
    hook_frames();
    trace_all_threads();
    PyObject* result = _PyEval_EvalFrameDefault(thread, frame, is_throwing);
    --deep_threads;
    hook_frames();
    return result;
}

// It meets new threads, which come first in the list, and new code. False if a signal's handler has raised.
bool stand_in_for_hook(PyObject* frame, int event) {
    if (interpreter == nullptr) return true;
    PyThreadState* newest = PyInterpreterState_ThreadHead(interpreter);
    if (without_ours(trace_function(newest)) == trace_function(newest)) trace_all_threads();
    if (event != call_event || is_woken()) return true;
    void* running = layout.frame_in_object == 0 ? frame : field<void*>(frame, layout.frame_in_object);
    return is_wanted(PyThreadState_Get(), running) >= 0;
}

// Frames that are running now stay traced to their ends.
void trace_running_frames() {
    ++generation;
    hook_frames();
    trace_all_threads();
}

}  // namespace

PyObject* set_tracer(PyObject* /*module*/, PyObject* arguments) {
    if (PyArg_ParseTuple(arguments, "OO", &wants, &on_event) == 0) return nullptr;
    Py_IncRef(arguments);
    prepare_tracer();
    return new_none();
}

PyObject* retrace(PyObject* /*module*/, PyObject* arguments) {
    int active = 0;
    int all = 0;
    if (PyArg_ParseTuple(arguments, "ppk", &active, &all, &wakes_seen) == 0) return nullptr;
    is_active = active != 0;
    hears_all = all != 0;
    trace_running_frames();
    return new_none();
}

PyObject* mark_line(PyObject* /*module*/, PyObject* arguments) {
    unsigned long line = 0;
    if (PyArg_ParseTuple(arguments, "k", &line) == 0) return nullptr;
    marked_lines[line % marked_lines.size()] = true;
    return new_none();
}

void prepare_tracer() {
    if (interpreter != nullptr) return;
    layout = python_minor() == 10 ? python_3_10 : python_3_11;
    verdict_slot = _PyEval_RequestCodeExtraIndex(nullptr);
    interpreter = PyInterpreterState_Get();
}

void stop_tracer() {
    wakes_seen = count_wakes();
    trace_running_frames();
}

void forget_tracer() {
    interpreter = nullptr;
    on_event = nullptr;
}

void suspend_tracing(PyThreadState* thread) {
    ++tracing_depth(thread);
    update_tracing_flag(thread);
}

void resume_tracing(PyThreadState* thread) {
    --tracing_depth(thread);
    update_tracing_flag(thread);
}

void wake_tracer() {
    if (interpreter != nullptr) trace_running_frames();
}

void trace_next_instruction() {
    if (interpreter == nullptr || PyGILState_Check() == 0) return;
    const ExceptionPutAside exception;
    const Reference yes(PyBool_FromLong(1));
    if (PyObject* frame = PyEval_GetFrame()) PyObject_SetAttrString(frame, "f_trace_opcodes", yes.get());
}

}  // namespace pycudadbg::runtime
