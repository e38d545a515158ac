// A core file of Linux or of a GPU.
#include "core/binary/core_file.hpp"

#include "core/cuda/gpu_core.hpp"
#include "tests/fuzz/fuzz.hpp"

void pycudadbg::fuzz::try_input(std::string_view input) {
    const core::Path path = as_file("core", input);
    if (core::kind_of_core(path, ignore_finding) == core::CoreKind::gpu) {
        core::accesses_of(core::read_gpu_core(path).warp, "");
        return;
    }
    const core::CoreFile file(path, ignore_finding);
    for (const std::uint64_t address : {0x1000UL, 0x1ff8UL, ~0UL}) core::load_bytes(file, {address}, 64);
}
