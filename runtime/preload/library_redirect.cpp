// Part of the LD_AUDIT library. A library of the debug build that is opened by path, as by ctypes or
// torch.ops.load_library, is loaded in place of the release one. Imports are import_redirect.py's part.
#include <fcntl.h>
#include <link.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/preload/reserved_place.hpp"
#include "runtime/shared/protocol.hpp"
#include "runtime/support/freestanding.hpp"

namespace pycudadbg::runtime {
namespace {

PathBuffer modules;  // Laid out as the project's wheel is.

[[gnu::constructor]] void find_debug_build(int /*argc*/, char** /*argv*/, char** environment) {
    modules.assign({variable(environment, protocol::modules_variable)});
}

bool exists(const char* path) { return call(SYS_faccessat, AT_FDCWD, word(path), F_OK) == 0; }

const char* debug_copy_of(const char* path) {
    static PathBuffer copy;
    static PathBuffer package_mark;
    if (modules.view().empty() || std::string_view(path).starts_with(modules.view())) return path;

    for (const char* tail = path; *tail != '\0'; ++tail) {
        const bool starts_component = tail == path || tail[-1] == '/';
        if (!starts_component || *tail == '/' || std::string_view(tail).starts_with("..")) continue;
        // Inside another package, such as torch/_C.so, the same tail is another library.
        const std::string_view folder(path, static_cast<std::size_t>(tail - path));
        if (exists(copy.assign({modules.view(), "/", tail})) && !exists(package_mark.assign({folder, "__init__.py"}))) {
            return copy.c_str();
        }
    }
    return path;
}

}  // namespace
}  // namespace pycudadbg::runtime

// NOLINTBEGIN(*-const-cast, readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] char* la_objsearch(const char* name, uintptr_t* /*cookie*/, unsigned stage) {
    if (stage == LA_SER_ORIG) pycudadbg::runtime::clear_way_to_place(name);
    return const_cast<char*>(stage == LA_SER_ORIG ? pycudadbg::runtime::debug_copy_of(name) : name);
}
// NOLINTEND(*-const-cast, readability-inconsistent-declaration-parameter-name)
