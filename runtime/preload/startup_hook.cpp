// Preloaded into the program and all its descendants. It holds each Python interpreter before
// main() until the launcher has met it, and later starts the import redirect and the agent.
#include <sys/syscall.h>

#include <utility>

#include "runtime/agent/agent.hpp"
#include "runtime/arch/processor.hpp"
#include "runtime/support/channel.hpp"
#include "runtime/support/freestanding.hpp"
#include "runtime/support/python_hooks.hpp"

// See gdb/control/return_plan.hpp.
PYCUDADBG_DEFINE_WAITING_LOOP(pycudadbg_waiting_loop, pycudadbg_waiting_loop_exit)

namespace pycudadbg::runtime {
namespace {

constexpr const char* import_redirect_source =
#include "import_redirect.inc"
    ;

long own_id = 0;
bool redirects_imports = false;
bool is_debugged = false;

// The cpython.run_ events come just before the program's first line, whatever the interpreter's flags.
int on_audit_event(std::string_view event, PyObject* arguments) {
    static bool has_started = false;
    if (event == "sys.excepthook") tell_agent_of_uncaught(arguments);
    if (!event.starts_with("cpython.run_") || std::exchange(has_started, true)) return 0;
    if (redirects_imports && Reference(run_python(import_redirect_source, "<pycudadbg>")).get() == nullptr) return -1;
    return !is_debugged || start_agent() ? 0 : -1;
}

// It may have code with a breakpoint, and a step may have had traps in the parent's.
void announce_fork() { is_debugged = is_debugged && report(protocol::Forked{std::exchange(own_id, call(SYS_getpid))}); }

// See static_tls.hpp.
[[gnu::constructor]] void restore_auditors(int /*argc*/, char** /*argv*/, char** environment) {
    constexpr std::string_view prefix = protocol::set_aside_prefix;
    for (; *environment != nullptr; ++environment) {
        if (std::string_view(*environment).starts_with(prefix)) *environment += prefix.size();
    }
}

[[gnu::constructor]] void announce_python(int /*argc*/, char** /*argv*/, char** environment) {
    if (&Py_IsInitialized == nullptr) return;
    own_id = call(SYS_getpid);
    redirects_imports = !variable(environment, protocol::modules_variable).empty();
    is_debugged = find_launcher(environment) && report(protocol::PythonStarted{});
    if (is_debugged && &__register_atfork != nullptr) __register_atfork(nullptr, nullptr, announce_fork, nullptr);
    if (redirects_imports || is_debugged) add_audit_hook(on_audit_event);
}

}  // namespace
}  // namespace pycudadbg::runtime
