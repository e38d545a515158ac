// All that it takes to compile a file of device code again: nvcc's options, and the source as it was preprocessed. The
// shim puts that into the object, in sections that are named after the code. So it reaches the library however that is
// linked and installed, cannot be taken for another build's, and holds after the source is edited or gone.
#pragma once

#include <optional>

#include "core/binary/elf_file.hpp"
#include "core/binary/fat_binary.hpp"
#include "core/build/compiler_files.hpp"
#include "core/process/child.hpp"

namespace pycudadbg::core {

struct KernelRecipe {
    Command nvcc;  // With no file or architecture in its arguments, and only the variables that can change the code.
    Path source;
    std::string virtual_architecture;  // "compute_90"
    std::string preprocessed;          // By `-E -dD`.
};

// As a recipe has it. Nothing if that fails.
std::optional<std::string> preprocess_for_gpu(Command nvcc, const Path& source,
                                              const std::string& virtual_architecture);

// `nvcc` has just made the output, and `settings` is the part of its environment to keep. What cannot be done is left
// undone, as only the speed of conditions depends on it.
void embed_recipes(const Command& nvcc, const Environment& settings, const Path& output);

// `container` is one of the library's.
bool has_recipe(const ElfFile& library, std::string_view container);
std::optional<KernelRecipe> find_recipe(const ElfFile& library, std::string_view container, const DeviceTarget& target);

}  // namespace pycudadbg::core
