// An LD_AUDIT library for every process of a build. In a compiler it executes the shim instead, so it
// does not matter by what path the compiler was called. That is before any of the compiler's own
// libraries is loaded, which for clang is most of its start-up time.
#include <fcntl.h>
#include <sys/syscall.h>

#include <utility>

#include "runtime/preload/audit.hpp"
#include "runtime/preload/initial_stack.hpp"
#include "runtime/preload/static_tls.hpp"
#include "runtime/shared/build_tools.hpp"
#include "runtime/support/freestanding.hpp"

namespace pycudadbg::runtime {
namespace {

// A script that is named like a compiler is left alone: it will call a real one.
bool is_build_tool() {
    static std::array<char, 4096> path;
    const long length = call(SYS_readlinkat, AT_FDCWD, word("/proc/self/exe"), word(path.data()), path.size());
    return length > 0 &&
           build_tools::tool_named({path.data(), static_cast<std::size_t>(length)}) != build_tools::Tool::none;
}

[[gnu::constructor]] void hand_to_shim(int /*argc*/, char** argv, char** environment) {
    const auto folder = variable(environment, build_tools::folder_variable);
    if (folder.empty() || !is_build_tool()) return;
    char* tool = executed_path(environment);
    if (tool == nullptr) return;

    static PathBuffer shim;
    char* original = std::exchange(argv[0], tool);
    call(SYS_execve, word(shim.assign({folder, "/", build_tools::shim_name})), word(argv), word(environment));
    argv[0] = original;  // The build is over, and this is something that it left running.
}

}  // namespace
}  // namespace pycudadbg::runtime

// NOLINTBEGIN(readability-non-const-parameter, readability-inconsistent-declaration-parameter-name)
extern "C" {

[[gnu::visibility("default")]] unsigned la_version(unsigned /*offered*/) { return 1; }

[[gnu::visibility("default")]] void la_activity(uintptr_t* cookie, unsigned activity) {
    if (pycudadbg::runtime::ends_start_up(cookie, activity)) pycudadbg::runtime::finish_making_room();
}

[[gnu::visibility("default")]] unsigned la_objopen(link_map* library, Lmid_t space, uintptr_t* /*cookie*/) {
    pycudadbg::runtime::make_room_for_tls(*library, space);
    return 0;
}
}
// NOLINTEND(readability-non-const-parameter, readability-inconsistent-declaration-parameter-name)
