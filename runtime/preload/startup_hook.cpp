// Preloaded into the program and all its descendants. It holds each Python interpreter before
// main() until the launcher has met it, and later starts the import redirect and the agent.
#include <sys/syscall.h>

#include <utility>

#include "runtime/agent/agent.hpp"
#include "runtime/agent/joining.hpp"
#include "runtime/arch/processor.hpp"
#include "runtime/support/channel.hpp"
#include "runtime/support/freestanding.hpp"
#include "runtime/support/late_python.hpp"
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
bool has_launcher = false;
bool is_debugged = false;
bool has_audit_hook = false;

// The cpython.run_ events come just before the program's first line, whatever the interpreter's flags. A program that
// embeds Python may instead import a module or run a text.
bool is_start_of_program(std::string_view event, PyObject* arguments) {
    if (event.starts_with("cpython.run_")) return true;
    if ((event != "import" && event != "exec") || Py_IsInitialized() == 0 || !can_run_python() ||
        PyEval_GetFrame() != nullptr)
        return false;
    return event == "exec" || std::string_view(PyUnicode_AsUTF8(PyTuple_GetItem(arguments, 0))) != "site";
}

int on_audit_event(std::string_view event, PyObject* arguments) {
    static bool has_started = false;
    if (event == "sys.excepthook") tell_agent_of_uncaught(arguments);
    if (event == end_of_python) {
        forget_agent();
        has_started = false;
    }
    if (has_started) return event != "exec" || tell_agent_of_modules() ? 0 : -1;
    if (!is_start_of_program(event, arguments)) return 0;
    has_started = true;
    if (redirects_imports && Reference(run_python(import_redirect_source, "<pycudadbg>")).get() == nullptr) return -1;
    if (has_launcher && !has_joined && !follow_kernel_compilers()) return -1;
    return !(is_debugged || has_joined) || start_agent() ? 0 : -1;
}

// It may have code with a breakpoint, and a step may have had traps in the parent's.
void announce_fork() {
    is_debugged = is_debugged && !has_joined && report(protocol::Forked{std::exchange(own_id, call(SYS_getpid))});
}

// See static_tls.hpp.
[[gnu::constructor]] void restore_auditors(int /*argc*/, char** /*argv*/, char** environment) {
    constexpr std::string_view prefix = protocol::set_aside_prefix;
    for (; *environment != nullptr; ++environment) {
        if (std::string_view(*environment).starts_with(prefix)) *environment += prefix.size();
    }
}

[[gnu::noinline]] void announce_python() {
    own_id = call(SYS_getpid);
    is_debugged = has_launcher && report(protocol::PythonStarted{});
    if (is_debugged && &__register_atfork != nullptr) __register_atfork(nullptr, nullptr, announce_fork, nullptr);
    if (redirects_imports || has_launcher) start_agent_with_python();
}

// A launcher that has attached loads us into a Python that is running, whatever its environment says.
[[gnu::constructor]] void start(int /*argc*/, char** /*argv*/, char** environment) {
    if (variable(environment, "LD_PRELOAD").find("libpycudadbg-runtime") == std::string_view::npos) return;
    redirects_imports = !variable(environment, protocol::modules_variable).empty();
    has_launcher = find_launcher(environment);
    &Py_IsInitialized != nullptr ? announce_python() : await_python(announce_python);
}

}  // namespace

void start_agent_with_python() {
    if (!std::exchange(has_audit_hook, true)) add_audit_hook(on_audit_event);
}

}  // namespace pycudadbg::runtime
