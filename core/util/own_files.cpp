#include "core/util/own_files.hpp"

#include <fmt/core.h>

namespace pycudadbg::core {

// The build tree, `cmake --install` and the wheel all have this layout.
Path own_file(std::string_view name) {
    Path path = resolved("/proc/self/exe").parent_path().parent_path() / "lib/pycudadbg" / name;
    if (!is_file(path) && !is_folder(path)) {
        throw FatalError(error("install.incomplete", fmt::format("{} is missing", path.string()),
                               "install pycudadbg again; to run it from elsewhere, link to it rather than copy it"));
    }
    return path;
}

}  // namespace pycudadbg::core
