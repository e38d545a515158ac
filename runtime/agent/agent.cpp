#include "runtime/agent/agent.hpp"

#include <algorithm>
#include <array>
#include <cerrno>

#include "runtime/agent/joining.hpp"
#include "runtime/agent/latch.hpp"
#include "runtime/agent/tracer.hpp"
#include "runtime/arch/processor.hpp"
#include "runtime/support/channel.hpp"
#include "runtime/support/python_hooks.hpp"

#pragma weak __errno_location

PYCUDADBG_DEFINE_INJECTED_CALL(pycudadbg_injected_call, pycudadbg_injected_call_exit, pycudadbg_on_injected_call)

extern "C" {
std::atomic<unsigned long> pycudadbg_wakes = 0;
[[gnu::visibility("default"), gnu::noinline]] void pycudadbg_trap_site() { asm volatile(""); }
}

namespace pycudadbg::runtime {
namespace {

struct Source {
    const char* module;
    const char* text;
};

// The first is the package itself.
constexpr auto sources = std::to_array<Source>({
#include "agent_sources.inc"
});

constexpr int headroom = 50;
constexpr int limit_that_is_never_reached = 1 << 30;

PyObject* make_hooks = nullptr;  // See __init__.py.
PyObject* hooks = nullptr;       // See hooks.py.
PyObject* wake_calls = nullptr;  // A list of functions, each with its arguments.

// A list of pairs: the names of modules, and what to call at each import once one of those is there.
PyObject* module_watches = nullptr;
std::atomic<unsigned long> configs = 0;

template <class Question>
PyObject* exchange(PyObject* /*module*/, PyObject* question) {
    char* text = nullptr;
    long size = 0;
    if (PyBytes_AsStringAndSize(question, &text, &size) != 0) return nullptr;
    auto* answer = static_cast<char*>(PyMem_RawMalloc(protocol::longest_answer));
    if (answer == nullptr) return PyErr_NoMemory();
    const std::size_t length =
        ask(Question{text_at({text, static_cast<std::size_t>(size)})}, {answer, protocol::longest_answer});
    PyObject* result = PyBytes_FromStringAndSize(answer, static_cast<long>(length));
    PyMem_RawFree(answer);
    return result;
}

// The launcher hangs up when it is this thread's turn.
PyObject* wait_for_turn(PyObject* /*module*/, PyObject* question) {
    char* text = nullptr;
    long size = 0;
    if (PyBytes_AsStringAndSize(question, &text, &size) != 0) return nullptr;
    std::array<char, 1> nothing{};
    PyThreadState* thread = PyEval_SaveThread();
    ask(protocol::AgentAsks{text_at({text, static_cast<std::size_t>(size)})}, nothing);
    PyEval_RestoreThread(thread);
    return new_none();
}

PyObject* trap(PyObject* /*module*/, PyObject* /*nothing*/) {
    has_joined ? pycudadbg_trap_site() : processor::trap();
    return new_none();
}

PyObject* wakes_so_far(PyObject* /*module*/, PyObject* /*nothing*/) { return Py_BuildValue("k", count_wakes()); }

PyObject* note_config(PyObject* /*module*/, PyObject* /*nothing*/) {
    ++configs;
    return new_none();
}

PyObject* count_configs(PyObject* /*module*/, PyObject* /*nothing*/) { return Py_BuildValue("k", configs.load()); }

PyObject* watch_modules(PyObject* /*module*/, PyObject* arguments) {
    return PyList_Append(module_watches, arguments) == 0 ? new_none() : nullptr;
}

PyObject* is_joined(PyObject* /*module*/, PyObject* /*nothing*/) { return PyBool_FromLong(has_joined ? 1 : 0); }

PyObject* set_wake_calls(PyObject* /*module*/, PyObject* calls) {
    wake_calls = Py_NewRef(calls);
    return new_none();
}

PyObject* write_locals_back(PyObject* /*module*/, PyObject* frame) {
    PyFrame_LocalsToFast(frame, 0);
    return new_none();
}

PyObject* raise_recursion_limit(PyObject* /*module*/, PyObject* arguments) {
    int by = 0;
    if (PyArg_ParseTuple(arguments, "i", &by) == 0) return nullptr;
    if (Py_GetRecursionLimit() < limit_that_is_never_reached) Py_SetRecursionLimit(Py_GetRecursionLimit() + by);
    return new_none();
}

PyObject* with_headroom(PyObject* /*module*/, PyObject* function) {
    static PyMethodDef wrapper{"with_headroom", call_with_headroom, METH_VARARGS};
    return PyCFunction_NewEx(&wrapper, function, nullptr);
}

// A function that passes each call on to the one that `choose` then gives, and leaves no frame of ours under that.
PyObject* passing_on(PyObject* /*module*/, PyObject* choose) {
    const auto call = +[](PyObject* chooser, PyObject* arguments, PyObject* keywords) {
        const Reference chosen(PyObject_CallObject(chooser, nullptr));
        return chosen.get() != nullptr ? PyObject_Call(chosen.get(), arguments, keywords) : nullptr;
    };
    static PyMethodDef definition{"breakpointhook", nullptr, METH_VARARGS | METH_KEYWORDS};
    definition.function = reinterpret_cast<decltype(definition.function)>(reinterpret_cast<void (*)()>(call));
    return PyCFunction_NewEx(&definition, choose, nullptr);
}

std::array<PyMethodDef, 18> functions = {{
    {"passing_on", passing_on, METH_O},
    {"raise_recursion_limit", raise_recursion_limit, METH_VARARGS},
    {"with_headroom", with_headroom, METH_O},
    {"exchange", exchange<protocol::AgentAsks>, METH_O},
    {"exchange_about_kernels", exchange<protocol::JitAsks>, METH_O},
    {"note_config", note_config, METH_NOARGS},
    {"count_configs", count_configs, METH_NOARGS},
    {"watch_modules", watch_modules, METH_VARARGS},
    {"wait_for_turn", wait_for_turn, METH_O},
    {"trap", trap, METH_NOARGS},
    {"count_wakes", wakes_so_far, METH_NOARGS},
    {"has_joined", is_joined, METH_NOARGS},
    {"latch_tool_id", latch_tool_id, METH_NOARGS},
    {"set_wake_calls", set_wake_calls, METH_O},
    {"write_locals_back", write_locals_back, METH_O},
    {"set_tracer", set_tracer, METH_VARARGS},
    {"retrace", retrace, METH_VARARGS},
    {"mark_line", mark_line, METH_VARARGS},
}};

// Takes over the reference to `value`.
bool put(PyObject* dictionary, const char* key, PyObject* value) {
    const Reference owned(value);
    return dictionary != nullptr && value != nullptr && PyDict_SetItemString(dictionary, key, value) == 0;
}

bool call_hook(const char* name, PyObject* arguments = nullptr) {
    const Reference hook(PyObject_GetAttrString(hooks, name));
    const Reference given(arguments != nullptr ? Py_NewRef(arguments) : Py_BuildValue("()"));
    return hook.get() != nullptr && Reference(call_with_headroom(hook.get(), given.get())).get() != nullptr;
}

void visit() {
    if (hooks == nullptr || !can_run_python()) return;
    const ExceptionPutAside exception;
    call_hook("visit");
}

PyObject* load_package() {
    module_watches = Py_BuildValue("[]");
    const Reference texts(PyDict_New());
    const Reference native(PyDict_New());
    for (const Source& source : sources) {
        if (!put(texts.get(), source.module, Py_BuildValue("s", source.text))) return nullptr;
    }
    for (PyMethodDef& function : functions) {
        if (!put(native.get(), function.name, PyCFunction_NewEx(&function, nullptr, nullptr))) return nullptr;
    }
    const Reference package(run_python(sources.front().text, protocol::agent_file));
    if (package.get() == nullptr) return nullptr;
    return PyObject_CallFunction(PyDict_GetItemString(package.get(), "start"), "OO", texts.get(), native.get());
}

PyObject* load_hooks(const char* module) {
    if (make_hooks == nullptr) make_hooks = load_package();
    return make_hooks != nullptr ? PyObject_CallFunction(make_hooks, "s", module) : nullptr;
}

bool is_any_imported(PyObject* names) {
    for (long i = 0; i < PyList_Size(names); ++i) {
        if (PyDict_GetItemString(PyImport_GetModuleDict(), PyUnicode_AsUTF8(PyList_GetItem(names, i))) != nullptr)
            return true;
    }
    return false;
}

}  // namespace

extern "C" void pycudadbg_on_injected_call(protocol::InjectedWork work) {
    using Work = protocol::InjectedWork;
    const int programs_error = errno;
    switch (work) {
        case Work::wake:
            wake_agent();
            trace_next_instruction();
            break;
        case Work::visit: visit(); break;
        case Work::join_here: join_launcher(true); break;
        case Work::join_soon: join_launcher(false); break;
        default:
            if (PyGILState_Check() != 0)
                PyThreadState_SetAsyncExc(static_cast<unsigned long>(work), PyExc_KeyboardInterrupt);
    }
    errno = programs_error;
}

bool start_agent() {
    if (!report(protocol::AgentOffered{reinterpret_cast<std::uint64_t>(&pycudadbg_injected_call)})) return true;
    if (hooks == nullptr) hooks = load_hooks("hooks");
    return hooks != nullptr && call_hook("meet_launcher");
}

bool follow_kernel_compilers() {
    const protocol::Answer answer = offer(protocol::JitOffered{});
    const auto load = [](const char* module) { return Reference(load_hooks(module)).get() != nullptr; };
    if (answer == protocol::Answer::ignored) return true;
    return load("jit.hooks") && (answer != protocol::Answer::check_operations || load("jit.check_hooks"));
}

bool has_agent() { return hooks != nullptr; }

void wake_agent() {
    ++pycudadbg_wakes;
    wake_tracer();
    if (wake_calls == nullptr || PyGILState_Check() == 0) return;
    const ExceptionPutAside exception;
    for (long i = 0; i < PyList_Size(wake_calls); ++i) {
        PyObject* call = PyList_GetItem(wake_calls, i);
        Py_DecRef(PyObject_CallObject(PyTuple_GetItem(call, 0), PyTuple_GetItem(call, 1)));
    }
}

PyObject* tell_agent_of_line(PyObject* arguments) {
    if (hooks == nullptr) return new_none();
    const Reference events(PyObject_GetAttrString(hooks, "events"));
    const Reference on_line(PyObject_GetAttrString(events.get(), "on_line"));
    return call_with_headroom(on_line.get(), arguments);
}

void forget_agent() {
    make_hooks = hooks = wake_calls = module_watches = nullptr;
    forget_tracer();
}

void tell_agent_of_uncaught(PyObject* arguments) {
    if (hooks == nullptr) return;
    const ExceptionPutAside exception;
    call_hook("on_uncaught", arguments);
}

// Most programs have none of those that it adapts to, and then run none of its code.
bool tell_agent_of_modules() {
    if (module_watches == nullptr || Py_IsInitialized() == 0 || !can_run_python()) return true;
    static std::atomic<long> modules_seen = 0;  // A program may call `eval` in its hottest loop.
    const long modules = PyDict_Size(PyImport_GetModuleDict());
    if (modules_seen.exchange(modules) == modules) return true;
    for (long i = 0; i < PyList_Size(module_watches); ++i) {
        PyObject* watch = PyList_GetItem(module_watches, i);
        if (!is_any_imported(PyTuple_GetItem(watch, 0))) continue;
        const Reference nothing(Py_BuildValue("()"));
        if (Reference(call_with_headroom(PyTuple_GetItem(watch, 1), nothing.get())).get() == nullptr) return false;
    }
    return true;
}

PyObject* call_with_headroom(PyObject* function, PyObject* arguments) {
    wait_at_latch();
    PyObject* result = arguments != nullptr ? PyObject_CallObject(function, arguments) : nullptr;
    if (result != nullptr || arguments == nullptr || PyErr_ExceptionMatches(PyExc_RecursionError) == 0 ||
        Py_GetRecursionLimit() >= limit_that_is_never_reached)
        return result;
    PyErr_Clear();
    Py_SetRecursionLimit(Py_GetRecursionLimit() + headroom);
    result = PyObject_CallObject(function, arguments);
    Py_SetRecursionLimit(Py_GetRecursionLimit() - headroom);
    return result;
}

}  // namespace pycudadbg::runtime
