#include "core/binary/fat_binary.hpp"

#include <fmt/core.h>
#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>

#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// The section is a row of containers, each a header and a row of entries.
constexpr std::uint32_t container_magic = 0xBA55ED50;
constexpr std::size_t container_header_size_at = 6;
constexpr std::size_t entry_header_size_at = 4;
constexpr std::size_t body_size_at = 8;
constexpr std::size_t entry_compressed_size_at = 16;
constexpr std::size_t entry_minor_version_at = 24;
constexpr std::size_t entry_major_version_at = 26;
constexpr std::size_t entry_architecture_at = 28;
constexpr std::size_t entry_flags_at = 40;
constexpr std::size_t entry_raw_size_at = 56;
constexpr std::uint16_t ptx_kind = 1;
constexpr std::uint16_t machine_code_kind = 2;
constexpr std::uint64_t device_debug_flag = 0x2;
constexpr std::uint64_t lz4_flag = 0x2000;
constexpr std::uint64_t zstd_flag = 0x8000;
constexpr std::uint64_t architecture_features_flag = 0x100000;
constexpr std::uint64_t family_features_flag = 0x200000;
constexpr std::uint64_t largest_entry = 1U << 30U;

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

std::vector<Record> entries_in(std::string_view container) {
    std::vector<Record> entries;
    const auto whole = take_record(container, field<std::uint16_t>(container, container_header_size_at));
    for (auto rest = whole ? whole->body : "";
         const auto entry = take_record(rest, field<std::uint32_t>(rest, entry_header_size_at));) {
        entries.push_back(*entry);
    }
    return entries;
}

bool has_flag(const Record& entry, std::uint64_t flag) {
    return (field<std::uint64_t>(entry.header, entry_flags_at) & flag) != 0;
}

// Empty if it is damaged.
std::string content_of(const Record& entry) {
    if (!has_flag(entry, lz4_flag | zstd_flag)) return std::string(entry.body);
    const auto packed = entry.body.substr(0, field<std::uint32_t>(entry.header, entry_compressed_size_at));
    const auto size = field<std::uint64_t>(entry.header, entry_raw_size_at);
    const std::uint64_t best_ratio = has_flag(entry, zstd_flag) ? 1U << 15U : 255;  // That the format can reach.
    if (size > std::min(largest_entry, packed.size() * best_ratio) || packed.size() > largest_entry) return {};
    std::string content(size, '\0');
    const bool is_whole = has_flag(entry, zstd_flag)
                              ? ZSTD_isError(ZSTD_decompress(content.data(), size, packed.data(), packed.size())) == 0
                              : LZ4_decompress_safe(packed.data(), content.data(), static_cast<int>(packed.size()),
                                                    static_cast<int>(size)) >= 0;
    return is_whole ? content : std::string();
}

bool is_ptx(const Record& entry) { return field<std::uint16_t>(entry.header, 0) == ptx_kind; }

// What is left for link-time optimisation is neither.
bool can_be_loaded(const Record& entry) {
    return is_ptx(entry) || field<std::uint16_t>(entry.header, 0) == machine_code_kind;
}

DeviceTarget target_of(const Record& entry) {
    DeviceTarget target{is_ptx(entry), field<std::int32_t>(entry.header, entry_architecture_at)};
    if (has_flag(entry, family_features_flag)) target.features = DeviceTarget::Features::family;
    if (has_flag(entry, architecture_features_flag)) target.features = DeviceTarget::Features::architecture;
    return target;
}

// Those of systems on a chip share machine code with no other.
bool stands_alone(int architecture) {
    return std::ranges::count(std::array{53, 62, 72, 87, 88, 101}, architecture) > 0;
}

}  // namespace

bool DeviceTarget::runs_on(int gpu) const {
    if (architecture >= gpu || features == Features::architecture) return architecture == gpu;
    if (is_ptx && features == Features::baseline) return true;
    return architecture / 10 == gpu / 10 && !stands_alone(architecture) && !stands_alone(gpu);
}

std::string DeviceTarget::name() const {
    constexpr std::array letters{"", "f", "a"};
    return fmt::format("{}_{}{}", is_ptx ? "compute" : "sm", architecture,
                       letters.at(static_cast<std::size_t>(features)));
}

std::uint64_t container_size(std::string_view start) {
    const std::uint64_t header_size = field<std::uint16_t>(start, container_header_size_at);
    const auto body_size = field<std::uint64_t>(start, body_size_at);
    const bool is_container = field<std::uint32_t>(start, 0) == container_magic && header_size > 0;
    return is_container && header_size + body_size >= header_size ? header_size + body_size : 0;
}

std::vector<std::string_view> split_fat_binary(std::string_view section) {
    std::vector<std::string_view> containers;
    for (std::uint64_t size = 0; (size = container_size(section)) > 0 && size <= section.size();) {
        containers.push_back(section.substr(0, size));
        section.remove_prefix(std::min(section.find_first_not_of('\0', size), section.size()));  // Alignment.
    }
    return containers;
}

std::set<DeviceTarget> targets_in(std::string_view container) {
    std::set<DeviceTarget> targets;
    for (const Record& entry : entries_in(container)) {
        if (can_be_loaded(entry)) targets.insert(target_of(entry));
    }
    return targets;
}

DeviceImage image_in(std::string_view container, int gpu) {
    auto entries = entries_in(container);
    std::erase_if(entries, [](const Record& entry) { return !can_be_loaded(entry); });
    // The driver prefers machine code to PTX, and then the newest.
    std::ranges::stable_sort(entries, std::greater{}, [](const Record& entry) {
        return std::pair(!is_ptx(entry), target_of(entry).architecture);
    });
    const auto run =
        std::ranges::find_if(entries, [&](const Record& entry) { return gpu == 0 || target_of(entry).runs_on(gpu); });
    if (run == entries.end()) return {};
    const DeviceTarget target = target_of(*run);
    return {target, content_of(*std::ranges::find(entries, target.architecture,
                                                  [](const Record& entry) { return target_of(entry).architecture; }))};
}

DeviceCode classify_fat_binary(std::string_view section) {
    auto code = DeviceCode::none;
    for (const std::string_view container : split_fat_binary(section)) {
        for (const Record& entry : entries_in(container)) {
            code = std::max(code, has_flag(entry, device_debug_flag) ? DeviceCode::debuggable : DeviceCode::optimized);
        }
    }
    return code;
}

DeviceSummary summarize_fat_binary(std::string_view section) {
    using namespace std::string_view_literals;
    DeviceSummary summary;
    for (const std::string_view container : split_fat_binary(section)) {
        auto entries = entries_in(container);
        std::erase_if(entries, [](const Record& entry) { return !can_be_loaded(entry); });
        if (entries.empty()) continue;
        // -lineinfo has no flag. A file with no kernel, as the device link adds, says nothing of the rest.
        const Record& sample = entries.front();
        const std::string content = content_of(sample);
        if (!content.empty() && !contains(content, is_ptx(sample) ? ".entry"sv : "\0.text."sv)) continue;
        if (has_flag(sample, device_debug_flag)) {
            ++summary.with_debug_info;
        } else {
            ++(contains(content, is_ptx(sample) ? ".loc\t"sv : "\0.debug_line\0"sv) ? summary.with_lines_only
                                                                                    : summary.with_neither);
        }
        summary.targets.push_back(targets_in(container));
        for (const Record& entry : entries) {
            const int version = 10 * field<std::uint16_t>(entry.header, entry_major_version_at) +
                                field<std::uint16_t>(entry.header, entry_minor_version_at);
            if (is_ptx(entry)) summary.ptx_version = std::max(summary.ptx_version, version);
        }
    }
    return summary;
}

std::vector<std::string> architecture_names(const DeviceSummary& device) {
    std::set<DeviceTarget> all;
    for (const auto& targets : device.targets) all.insert(targets.begin(), targets.end());
    std::vector<std::string> names;
    names.reserve(all.size());
    for (const DeviceTarget& target : all) {
        names.push_back(target.name());
    }
    return names;
}

}  // namespace pycudadbg::core
