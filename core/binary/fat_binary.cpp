#include "core/binary/fat_binary.hpp"

#include <cstdint>
#include <cstring>
#include <optional>

namespace pycudadbg::core {
namespace {

// The section is a row of containers, each a header and a row of entries.
constexpr std::uint32_t container_magic = 0xBA55ED50;
constexpr std::size_t container_header_size_at = 6;
constexpr std::size_t entry_header_size_at = 4;
constexpr std::size_t body_size_at = 8;
constexpr std::size_t entry_flags_at = 40;
constexpr std::uint64_t device_debug_flag = 0x2;

template <class T>
T field(std::string_view bytes, std::size_t offset) {
    T value{};
    if (offset + sizeof value <= bytes.size()) std::memcpy(&value, &bytes[offset], sizeof value);
    return value;
}

struct Record {
    std::string_view header;
    std::string_view body;
};

// Takes a container or an entry from the front of `bytes`, if a whole one is there.
std::optional<Record> take_record(std::string_view& bytes, std::size_t header_size) {
    const auto body_size = field<std::uint64_t>(bytes, body_size_at);
    if (header_size == 0 || header_size > bytes.size() || body_size > bytes.size() - header_size) return std::nullopt;
    const Record record{bytes.substr(0, header_size), bytes.substr(header_size, body_size)};
    bytes.remove_prefix(header_size + body_size);
    return record;
}

}  // namespace

DeviceCode classify_fat_binary(std::string_view section) {
    auto code = DeviceCode::none;
    while (field<std::uint32_t>(section, 0) == container_magic) {
        const auto container = take_record(section, field<std::uint16_t>(section, container_header_size_at));
        if (!container) break;
        std::string_view entries = container->body;
        while (const auto entry = take_record(entries, field<std::uint32_t>(entries, entry_header_size_at))) {
            if ((field<std::uint64_t>(entry->header, entry_flags_at) & device_debug_flag) != 0) {
                return DeviceCode::debuggable;
            }
            code = DeviceCode::optimized;
        }
        section.remove_prefix(std::min(section.find_first_not_of('\0'), section.size()));  // Alignment.
    }
    return code;
}

}  // namespace pycudadbg::core
