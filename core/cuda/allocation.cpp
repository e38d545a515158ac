#include "core/cuda/allocation.hpp"

#include <fmt/core.h>

#include "core/stack/stack_json.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::call_log {

NLOHMANN_JSON_SERIALIZE_ENUM(Allocation::Kind, {{Allocation::Kind::device, "device"},
                                                {Allocation::Kind::managed, "managed"},
                                                {Allocation::Kind::pooled, "pooled"},
                                                {Allocation::Kind::mapped, "mapped"},
                                                {Allocation::Kind::host, "host"},
                                                {Allocation::Kind::block, "pytorch"}})

}  // namespace pycudadbg::call_log

namespace pycudadbg::core {
namespace {

// "16 KiB", but "1,000-byte" where a unit would round it.
std::string size_as_adjective(std::uint64_t bytes) {
    constexpr std::array units = {"GiB", "MiB", "KiB"};
    for (unsigned shift = 30; const char* unit : units) {
        if (bytes != 0 && bytes % (1ULL << shift) == 0) return fmt::format("{} {}", with_commas(bytes >> shift), unit);
        shift -= 10;
    }
    return with_commas(bytes) + "-byte";
}

const char* article_for(std::string_view number) {
    const std::string_view spoken_first = number.substr(0, number.find_first_not_of("0123456789"));
    return spoken_first.starts_with('8') || spoken_first == "11" || spoken_first == "18" ? "an" : "a";
}

const char* noun_for(Allocation::Kind kind) {
    switch (kind) {
        case Allocation::Kind::managed: return "managed allocation";
        case Allocation::Kind::pooled: return "allocation from a pool";
        case Allocation::Kind::mapped: return "mapping";
        case Allocation::Kind::host: return "pinned host allocation";
        case Allocation::Kind::block: return "PyTorch allocation";
        default: return "allocation";
    }
}

std::string count_of_bytes(std::uint64_t count) { return with_commas(count) + (count == 1 ? " byte" : " bytes"); }

}  // namespace

std::string describe(const Allocation& allocation, const TextStyle& style) {
    const std::string size = size_as_adjective(allocation.size);
    std::string text = fmt::format("{} {} {}", article_for(size), size, noun_for(allocation.kind));
    const std::string made = users_line(allocation.made, style);
    if (!made.empty()) text += " made at " + made;
    if (!allocation.freed) return text;
    const std::string freed = users_line(*allocation.freed, style);
    return text + (made.empty() ? " that was freed" : " and freed") + (freed.empty() ? "" : " at " + freed);
}

std::string describe_address(Address address, const Allocation& allocation, const TextStyle& style) {
    const Address end = allocation.start + allocation.size;
    const std::string relation = address < allocation.start    ? count_of_bytes(allocation.start - address) + " before"
                                 : address == allocation.start ? "the start of"
                                 : address < end               ? count_of_bytes(address - allocation.start) + " into"
                                 : address == end              ? "just past the end of"
                                                               : count_of_bytes(address - end) + " past the end of";
    return fmt::format("{} {}", relation, describe(allocation, style));
}

Json allocation_json(const Allocation& allocation) {
    Json object = {{"start", allocation.start.value},
                   {"size", allocation.size},
                   {"kind", allocation.kind},
                   {"allocated", frames_json(allocation.made)}};
    if (allocation.freed) object["freed"] = frames_json(*allocation.freed);
    return object;
}

Allocation allocation_from(const Json& object) {
    Allocation allocation{{object.at("start").get<std::uint64_t>()},
                          object.at("size"),
                          allocation_kind_from(object.at("kind")),
                          stack_from_frames(object.at("allocated"))};
    if (object.contains("freed")) allocation.freed = stack_from_frames(object["freed"]);
    return allocation;
}

Json kind_json(Allocation::Kind kind) { return kind; }
Allocation::Kind allocation_kind_from(const Json& name) { return enum_from<Allocation::Kind>(name); }

}  // namespace pycudadbg::core
