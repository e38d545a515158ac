// The file in which the launcher gives the interposer a copy of a device module, with conditions compiled in. It is a
// Header, its Items, their names and then the cubin. It lasts for one run, so it has no version of its own.
#pragma once

#include <cstdint>

namespace pycudadbg::kernel_copy {

struct Header {
    std::uint64_t items = 0;
    std::uint64_t cubin =
        0;  // Where that starts in the file. 0 if the original has the conditions, and is its own copy.
};

// One thing that ties the copy to its original.
struct Item {
    enum class Kind : std::uint64_t {
        // The address of the original's variable, plus `number`, is to be written at `place` in the cubin.
        address,
        address_low_half,
        address_high_half,
        constant,  // The copy has its own, of `number` bytes, which must have the original's value at each launch.
        trap,      // The copy's variable is to point at the call log's condition trap `number`.
        kernel,
    };

    Kind kind{};
    std::uint64_t name = 0;  // These two are where C strings start in the file.
    std::uint64_t name_in_copy = 0;
    std::uint64_t place = 0;
    std::uint64_t number = 0;
};

}  // namespace pycudadbg::kernel_copy
