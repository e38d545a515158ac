// What a kernel was given, from the bytes that were recorded and the types in its symbol.
#pragma once

#include "core/cuda/allocation_map.hpp"

namespace pycudadbg::core {

struct LaunchArgument {
    struct Pointer {
        std::size_t offset = 0;  // Within the argument.
        Address address;
        Allocation allocation;
    };

    std::string type;   // Empty if the symbol does not have it.
    std::string value;  // With no type, its bits. Empty for a structure.
    std::size_t size = 0;
    std::vector<Pointer> pointers{};  // Those that are in an allocation.
};

// `recorded` is what a call_log::ParametersId stands for. This is true too if either is not known.
bool has_parameters(std::string_view recorded, std::string_view on_gpu);

std::vector<LaunchArgument> decode_arguments(std::string_view signature, std::string_view recorded,
                                             const AllocationMap& allocations, Moment moment);

}  // namespace pycudadbg::core
