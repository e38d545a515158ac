#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <type_traits>

#include "core/files.hpp"
#include "core/ids.hpp"

namespace pycudadbg::core {

class Memory {
public:
    virtual ~Memory() = default;

    // True only if all of `out` was filled. An unreadable address is an ordinary result.
    [[nodiscard]] virtual bool read(Address from, std::span<std::byte> out) const = 0;
};

template <class T>
    requires std::is_trivially_copyable_v<T>
std::optional<T> load(const Memory& memory, Address from) {
    T value{};
    if (!memory.read(from, std::as_writable_bytes(std::span{&value, 1}))) return std::nullopt;
    return value;
}

std::optional<std::string> load_bytes(const Memory& memory, Address from, std::size_t count);

// A stopped process. It keeps the pages it has read, so make a new one after the process has run.
class ProcessMemory final : public Memory {
public:
    explicit ProcessMemory(ProcessId pid);

    [[nodiscard]] bool read(Address from, std::span<std::byte> out) const override;

private:
    [[nodiscard]] const std::string& page(std::uint64_t start) const;

    ProcessId pid_;
    Descriptor file_;
    mutable std::map<std::uint64_t, std::string> pages_;  // Empty where unreadable.
};

}  // namespace pycudadbg::core
