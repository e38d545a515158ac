// Addresses and ids in the debugged program, typed so that the compiler catches a mix-up.
#pragma once

#include <compare>
#include <cstdint>

namespace pycudadbg::core {

struct Address {
    std::uint64_t value = 0;

    explicit operator bool() const { return value != 0; }
    Address operator+(std::uint64_t bytes) const { return {value + bytes}; }
    std::uint64_t operator-(Address earlier) const { return value - earlier.value; }
    auto operator<=>(const Address&) const = default;
};

struct AddressRange {
    Address begin;
    Address end;

    [[nodiscard]] bool contains(Address address) const { return begin <= address && address < end; }
    bool operator==(const AddressRange&) const = default;
};

enum class ProcessId : std::int32_t {};
enum class OsThreadId : std::int32_t {};

// Beyond the kernel's limit, so that no question or signal can reach a process by it.
inline constexpr ProcessId no_process{INT32_MAX};

template <class Id>
constexpr int number(Id id) {
    return static_cast<int>(id);
}

}  // namespace pycudadbg::core
