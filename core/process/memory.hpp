#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "core/util/files.hpp"
#include "core/util/ids.hpp"

namespace pycudadbg::core {

inline constexpr std::uint64_t word_size = sizeof(Address);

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

// Empty unless all can be read.
template <class T>
    requires std::is_trivially_copyable_v<T>
std::vector<T> load_all(const Memory& memory, Address from, std::size_t count) {
    std::vector<T> values(count);
    if (!memory.read(from, std::as_writable_bytes(std::span(values)))) values.clear();
    return values;
}

// Zero if it cannot be read.
inline std::uint64_t word_at(const Memory& memory, Address from) {
    return load<std::uint64_t>(memory, from).value_or(0);
}
inline Address pointer_at(const Memory& memory, Address from) { return {word_at(memory, from)}; }

std::optional<std::string> load_bytes(const Memory& memory, Address from, std::size_t count);

// A name, which must end within a few hundred bytes.
std::optional<std::string> load_c_string(const Memory& memory, Address from);

// Into a stopped process, even where it may not write itself. False if that is refused.
bool write_memory(ProcessId pid, Address to, std::span<const std::byte> bytes);

template <class T>
    requires std::is_trivially_copyable_v<T>
bool store(ProcessId pid, Address to, const T& value) {
    return write_memory(pid, to, std::as_bytes(std::span{&value, 1}));
}

// A stopped process. It keeps the pages of its small reads, so make a new one after the process has run.
class ProcessMemory final : public Memory {
public:
    explicit ProcessMemory(ProcessId pid);

    [[nodiscard]] bool read(Address from, std::span<std::byte> out) const override;

private:
    [[nodiscard]] bool read_afresh(Address from, std::span<std::byte> out) const;
    [[nodiscard]] const std::string& page(std::uint64_t start) const;

    ProcessId pid_;
    Descriptor file_;
    mutable std::map<std::uint64_t, std::string> pages_;  // Empty where unreadable.
};

}  // namespace pycudadbg::core
