#include "runtime/support/python_hooks.hpp"

namespace pycudadbg::runtime {
namespace {

PyMemAllocatorEx first_allocator;
int (*audit_hook)(std::string_view, PyObject*) = nullptr;

// CPython is about to free our hook's entry. If `-X dev` has changed the allocator since the entry was
// made, that is a fatal error.
void stop_freeing_if_allocator_changed() {
    PyMemAllocatorEx allocator;  // NOLINT(*-member-init): filled by the call
    PyMem_GetAllocator(PYMEM_DOMAIN_RAW, &allocator);
    if (allocator.free == first_allocator.free) return;
    allocator.free = [](void* /*context*/, void* /*memory*/) {};
    PyMem_SetAllocator(PYMEM_DOMAIN_RAW, &allocator);
}

int pass_on_audit_event(const char* name, PyObject* arguments, void* /*context*/) {
    if (name[0] != 'c' && name[0] != 'e' && name[0] != 'i' && name[0] != 's') return 0;
    const std::string_view event(name);
    if (event == end_of_python) {
        stop_freeing_if_allocator_changed();
        Py_AtExit([] { add_audit_hook(audit_hook); });  // A program that embeds Python may start it again.
    }
    return audit_hook(event, arguments);
}

}  // namespace

void add_audit_hook(int (*hook)(std::string_view, PyObject*)) {
    if (&PySys_AddAuditHook == nullptr) return;
    audit_hook = hook;
    PyMem_GetAllocator(PYMEM_DOMAIN_RAW, &first_allocator);
    PySys_AddAuditHook(pass_on_audit_event, nullptr);
}

PyObject* run_python(const char* source, const char* file_name) {
    const Reference code(Py_CompileString(source, file_name, Py_file_input));
    if (code.get() == nullptr) return nullptr;
    const Reference globals(Py_BuildValue("{sssO}", "__name__", "pycudadbg", "__builtins__", PyEval_GetBuiltins()));
    if (globals.get() == nullptr) return nullptr;
    const Reference result(PyEval_EvalCode(code.get(), globals.get(), globals.get()));
    return result.get() == nullptr ? nullptr : Py_BuildValue("O", globals.get());
}

}  // namespace pycudadbg::runtime
