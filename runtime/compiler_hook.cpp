// An LD_AUDIT library for every process of a build. In a compiler it executes the shim instead, so it
// does not matter by what path the compiler was called. That is before any of the compiler's own
// libraries is loaded, which for clang is most of its start-up time.
#include <elf.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include <utility>

#include "runtime/build_tools.hpp"
#include "runtime/freestanding.hpp"

namespace pycudadbg::runtime {
namespace {

// A script that is named like a compiler is left alone: it will call a real one.
bool is_build_tool() {
    static std::array<char, 4096> path;
    const long length = call(SYS_readlinkat, AT_FDCWD, word("/proc/self/exe"), word(path.data()), path.size());
    return length > 0 &&
           build_tools::tool_named({path.data(), static_cast<std::size_t>(length)}) != build_tools::Tool::none;
}

// The path that was given to execve. Unlike argv[0] it needs no search, and unlike /proc/self/exe it
// keeps the name that tells clang++ from clang.
char* executed_path(char** environment) {
    while (*environment != nullptr) ++environment;
    for (const auto* entry = reinterpret_cast<const Elf64_auxv_t*>(environment + 1); entry->a_type != AT_NULL;
         ++entry) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        if (entry->a_type == AT_EXECFN) return reinterpret_cast<char*>(entry->a_un.a_val);
    }
    return nullptr;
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

extern "C" [[gnu::visibility("default")]] unsigned la_version(unsigned /*offered*/) { return 1; }
