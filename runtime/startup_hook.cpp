// Preloaded into the program and all its descendants. It holds each Python interpreter before
// main() until the launcher has attached a debugger or declined to.
#include "runtime/channel.hpp"

// Weak, so that it is null in every process but Python.
extern "C" [[gnu::weak]] int Py_IsInitialized();  // NOLINT(readability-identifier-naming)

namespace pycudadbg::runtime {
namespace {

[[gnu::constructor]] void announce_python(int /*argc*/, char** /*argv*/, char** environment) {
    if (&Py_IsInitialized != nullptr && find_launcher(environment)) report(protocol::Topic::python_started);
}

}  // namespace
}  // namespace pycudadbg::runtime
