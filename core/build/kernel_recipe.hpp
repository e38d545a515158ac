// How nvcc compiled a file of device code. The shim puts it into the object, in a section that is named after that
// code. So it reaches the library however that is linked and installed, and cannot be taken for another build's.
#pragma once

#include <optional>

#include "core/binary/elf_file.hpp"
#include "core/build/compiler_files.hpp"
#include "core/process/child.hpp"

namespace pycudadbg::core {

struct KernelRecipe {
    Command nvcc;  // Of its environment, only what can change the code.
    std::filesystem::file_time_type started{};
    Path project{};
    Path source_copy{};  // If it ran in a copy of the project.
};

// For each file of device code in the output that has none yet. An output that cannot take it is left as it is.
void embed_recipe(const KernelRecipe& recipe, const Path& output);

// `container` is one of the library's.
std::optional<KernelRecipe> find_recipe(const ElfFile& library, std::string_view container);

}  // namespace pycudadbg::core
