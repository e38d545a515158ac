// Preloaded into the program and all its descendants. It holds each Python interpreter before
// main() until the launcher has attached a debugger or declined to, and later starts the import swap and the agent.
#include <sys/syscall.h>

#include <utility>

#include "runtime/agent.hpp"
#include "runtime/channel.hpp"
#include "runtime/freestanding.hpp"
#include "runtime/python_api.hpp"

namespace pycudadbg::runtime {
namespace {

constexpr const char* import_swap_source =
#include "import_swap.inc"
    ;

PyMemAllocatorEx first_allocator;
bool swaps_imports = false;
bool is_debugged = false;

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
int on_audit_event(const char* name, PyObject* arguments, void* /*context*/) {
    static bool has_started = false;
    if (name[0] != 'c' && name[0] != 's') return 0;
    const std::string_view event(name);
    if (event == "sys.excepthook") tell_agent_of_uncaught(arguments);
    if (event == "cpython._PySys_ClearAuditHooks") stop_freeing_if_allocator_changed();
    if (!event.starts_with("cpython.run_") || std::exchange(has_started, true)) return 0;
    if (swaps_imports && Reference(run_python(import_swap_source, "<pycudadbg>")).get() == nullptr) return -1;
    return !is_debugged || start_agent() ? 0 : -1;
}

// A step may have had traps in the parent's code, which the launcher must take out of this copy.
void announce_fork() {
    if (std::exchange(is_debugged, false)) report(protocol::Topic::forked, call(SYS_getppid));
}

[[gnu::constructor]] void announce_python(int /*argc*/, char** /*argv*/, char** environment) {
    if (&Py_IsInitialized == nullptr) return;
    swaps_imports = !variable(environment, protocol::modules_variable).empty();
    is_debugged = find_launcher(environment) && report(protocol::Topic::python_started);
    if (is_debugged && &__register_atfork != nullptr) __register_atfork(nullptr, nullptr, announce_fork, nullptr);
    if (&PySys_AddAuditHook != nullptr && (swaps_imports || is_debugged)) {
        PyMem_GetAllocator(PYMEM_DOMAIN_RAW, &first_allocator);
        PySys_AddAuditHook(on_audit_event, nullptr);
    }
}

}  // namespace
}  // namespace pycudadbg::runtime
