// A piece of the GPU's memory, and how an address relates to it.
#pragma once

#include <optional>

#include "core/stack/printer.hpp"
#include "core/util/json.hpp"
#include "runtime/shared/allocation_log.hpp"

namespace pycudadbg::core {

struct Allocation {
    using Kind = call_log::Allocation::Kind;

    Address start;
    std::uint64_t size = 0;
    Kind kind{};
    Stack made{};
    std::optional<Stack> freed{};
};

// "4,096 bytes past the end of a 16 KiB allocation made at model.py:40"
std::string describe_address(Address address, const Allocation& allocation, const TextStyle& style);
// "a 16 KiB allocation made at model.py:40 and freed at model.py:52"
std::string describe(const Allocation& allocation, const TextStyle& style);

Json allocation_json(const Allocation& allocation);
// Throws Json::exception if the shape is wrong.
Allocation allocation_from(const Json& object);

Json kind_json(Allocation::Kind kind);
Allocation::Kind allocation_kind_from(const Json& name);

}  // namespace pycudadbg::core
