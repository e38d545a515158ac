// Preloaded into the program and all its descendants. It holds each Python interpreter before
// main() until the launcher has attached a debugger or declined to.
#include <utility>

#include "runtime/channel.hpp"
#include "runtime/freestanding.hpp"
#include "runtime/python_api.hpp"

namespace pycudadbg::runtime {
namespace {

constexpr const char* import_swap_source =
#include "import_swap.inc"
    ;

PyMemAllocatorEx first_allocator;

bool run_python(const char* source) {
    PyObject* code = Py_CompileString(source, "<pycudadbg>", Py_file_input);
    if (code == nullptr) return false;
    PyObject* globals = Py_BuildValue("{sssO}", "__name__", "pycudadbg", "__builtins__", PyEval_GetBuiltins());
    PyObject* result = globals == nullptr ? nullptr : PyEval_EvalCode(code, globals, globals);
    for (PyObject* object : {code, globals, result}) Py_DecRef(object);
    return result != nullptr;
}

// CPython is about to free our hook's entry. If `-X dev` has changed the allocator since the entry was
// made, that is a fatal error.
void stop_freeing_if_allocator_changed() {
    PyMemAllocatorEx allocator;  // NOLINT(*-member-init): filled by the call
    PyMem_GetAllocator(PYMEM_DOMAIN_RAW, &allocator);
    if (allocator.free == first_allocator.free) return;
    allocator.free = [](void* /*context*/, void* /*memory*/) {};
    PyMem_SetAllocator(PYMEM_DOMAIN_RAW, &allocator);
}

// The cpython.run_ events come just before the program's first line, whatever the interpreter's flags.
int on_audit_event(const char* name, PyObject* /*arguments*/, void* /*context*/) {
    static bool has_started = false;
    if (name[0] != 'c') return 0;
    const std::string_view event(name);
    if (event == "cpython._PySys_ClearAuditHooks") stop_freeing_if_allocator_changed();
    if (!event.starts_with("cpython.run_") || std::exchange(has_started, true)) return 0;
    return run_python(import_swap_source) ? 0 : -1;
}

[[gnu::constructor]] void announce_python(int /*argc*/, char** /*argv*/, char** environment) {
    if (&Py_IsInitialized == nullptr) return;
    if (&PySys_AddAuditHook != nullptr && !variable(environment, protocol::modules_variable).empty()) {
        PyMem_GetAllocator(PYMEM_DOMAIN_RAW, &first_allocator);
        PySys_AddAuditHook(on_audit_event, nullptr);
    }
    if (find_launcher(environment)) report(protocol::Topic::python_started);
}

}  // namespace
}  // namespace pycudadbg::runtime
