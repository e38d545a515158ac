// A .nv_fatbin section.
#include "core/binary/fat_binary.hpp"

#include "core/binary/cubin_image.hpp"
#include "tests/fuzz/fuzz.hpp"

void pycudadbg::fuzz::try_input(std::string_view input) {
    const core::DeviceSummary summary = core::summarize_fat_binary(input);
    const bool has_code = core::classify_fat_binary(input) != core::DeviceCode::none;
    require(has_code || core::architecture_names(summary).empty(), "no code has no architecture");
    for (const std::string_view container : core::split_fat_binary(input)) {
        const core::CubinImage cubin(core::image_in(container, 90).content);
        const std::string same = cubin.without([](const auto& /*relocation*/) { return false; });
        require(same.size() == cubin.with_debug_info_placed().size(), "a cubin is changed in place");
    }
}
