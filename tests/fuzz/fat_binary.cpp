// A .nv_fatbin section.
#include "core/binary/fat_binary.hpp"

#include "tests/fuzz/fuzz.hpp"

void pycudadbg::fuzz::try_input(std::string_view input) {
    const core::DeviceSummary summary = core::summarize_fat_binary(input);
    const bool has_code = core::classify_fat_binary(input) != core::DeviceCode::none;
    require(has_code || core::architecture_names(summary).empty(), "no code has no architecture");
}
