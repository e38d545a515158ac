#pragma once

#include "core/binary/cubin_image.hpp"
#include "core/binary/device_module.hpp"
#include "core/replay/captured_launch.hpp"
#include "core/replay/lent_driver.hpp"

namespace pycudadbg::core {

// The machine code or PTX that a module's image has for this GPU. Empty if it has none that can be read.
std::string code_for(std::string_view image, int architecture);

// What the module of the chosen kernel says that a replay needs.
class KernelModule {
public:
    // Fails with a finding if the kernel cannot be replayed.
    KernelModule(std::string_view image, const CapturedLaunch& launch);

    [[nodiscard]] std::set<Path> sources() const { return module_.sources_of(kernel_); }

    // As the program has them in the module of this CUfunction.
    std::vector<CapturedBuffer> find_variables(LentDriver::Handle function, LentDriver& driver) const;
    [[nodiscard]] bool is_first_value(const std::string& variable, std::uint64_t offset, std::string_view bytes) const;

private:
    [[nodiscard]] bool uses_textures(int architecture) const;

    std::string kernel_;
    std::string code_;
    DeviceModule module_;
    CubinImage cubin_;  // It has nothing for PTX.
};

}  // namespace pycudadbg::core
