#include "core/replay/captured_launch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/binary/function_name.hpp"
#include "core/process/memory.hpp"
#include "core/stack/stack_json.hpp"
#include "core/util/hex.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {

NLOHMANN_JSON_SERIALIZE_ENUM(CapturedBuffer::Kind, {{CapturedBuffer::Kind::reached, "reached"},
                                                    {CapturedBuffer::Kind::margin, "margin"},
                                                    {CapturedBuffer::Kind::variable, "variable"}})
NLOHMANN_JSON_SERIALIZE_ENUM(CapturedLaunch::Outcome, {{CapturedLaunch::Outcome::ended, "ended"},
                                                       {CapturedLaunch::Outcome::faulted, "faulted"},
                                                       {CapturedLaunch::Outcome::unfinished, "unfinished"}})

namespace {

void require_that(bool holds, const char* otherwise) {
    if (!holds) throw Json::other_error::create(501, otherwise, nullptr);
}

bool fits_within(std::uint64_t offset, std::uint64_t size, std::uint64_t whole) {
    return offset <= whole && size <= whole - offset;
}

bool has_words_at(const std::vector<std::uint64_t>& offsets, std::uint64_t size) {
    return std::ranges::all_of(offsets, [&](std::uint64_t offset) { return fits_within(offset, word_size, size); });
}

bool is_in_address_space(Address start, std::uint64_t size) {
    return start && size != 0 && fits_within(start.value, size, 1ULL << 57U);
}

Json buffer_json(const CapturedBuffer& buffer) {
    Json object = {{"kind", buffer.kind},
                   {"start", buffer.start.value},
                   {"size", buffer.size},
                   {"changed_chunks", buffer.changed_chunks},
                   {"variable_pointers", buffer.variable_pointers}};
    if (buffer.allocation) object["allocation"] = allocation_json(*buffer.allocation);
    if (buffer.kind == CapturedBuffer::Kind::variable)
        object.update({{"symbol", buffer.symbol}, {"has_first_value", buffer.has_first_value}});
    return object;
}

CapturedBuffer buffer_from(const Json& object) {
    CapturedBuffer buffer{.kind = enum_from<CapturedBuffer::Kind>(object.at("kind")),
                          .start = {object.at("start").get<std::uint64_t>()},
                          .size = object.at("size"),
                          .symbol = object.value("symbol", ""),
                          .has_first_value = object.value("has_first_value", false),
                          .changed_chunks = object.at("changed_chunks"),
                          .variable_pointers = object.at("variable_pointers")};
    if (object.contains("allocation")) buffer.allocation = allocation_from(object["allocation"]);
    const auto& chunks = buffer.changed_chunks;
    require_that(is_in_address_space(buffer.start, buffer.size), "a buffer is outside the address space");
    require_that(has_words_at(buffer.variable_pointers, buffer.size), "a pointer is outside its buffer");
    require_that(std::ranges::adjacent_find(chunks, std::greater_equal{}) == chunks.end() &&
                     (chunks.empty() || chunks.back() < buffer.chunk_count()),
                 "a change is outside its buffer");
    return buffer;
}

Json parameter_json(const KernelParameter& parameter) {
    return {{"offset", parameter.offset}, {"size", parameter.size}, {"type", parameter.type}, {"name", parameter.name}};
}

KernelParameter parameter_from(const Json& object) {
    return {object.at("offset"), object.at("size"), object.at("type"), object.at("name")};
}

template <class Item>
Json list_json(const std::vector<Item>& items, Json (*convert)(const Item&)) {
    Json list = Json::array();
    for (const Item& item : items) list.push_back(convert(item));
    return list;
}

template <class Item>
std::vector<Item> list_from(const Json& list, Item (*convert)(const Json&)) {
    std::vector<Item> items;
    std::ranges::transform(list.get_ref<const Json::array_t&>(), std::back_inserter(items), convert);
    return items;
}

Json path_json(const Path& path) { return path.native(); }
Path path_from(const Json& text) { return text.get<std::string>(); }

void check_arguments(const CapturedLaunch& launch) {
    const std::uint64_t size = launch.arguments.size();
    require_that(size <= largest_kernel_arguments, "the arguments are too large");
    require_that(has_words_at(launch.variable_pointers, size), "a pointer is outside the arguments");
    for (const KernelParameter& parameter : launch.parameters)
        require_that(fits_within(parameter.offset, parameter.size, size), "a parameter is outside the arguments");
}

void check_memory(const CapturedLaunch& launch) {
    for (const Allocation& region : launch.regions)
        require_that(is_in_address_space(region.start, region.size), "a region is outside the address space");
    std::vector<AddressRange> ranges(launch.buffers.size());
    std::ranges::transform(launch.buffers, ranges.begin(), &CapturedBuffer::range);
    std::ranges::sort(ranges, {}, &AddressRange::begin);
    const auto overlap = [](const AddressRange& one, const AddressRange& next) { return one.end > next.begin; };
    require_that(std::ranges::adjacent_find(ranges, overlap) == ranges.end(), "two buffers overlap");
}

}  // namespace

std::uint64_t CapturedLaunch::bytes_saved() const {
    std::uint64_t bytes = 0;
    for (const CapturedBuffer& buffer : buffers) bytes += buffer.size;
    return bytes;
}

std::uint64_t CapturedLaunch::bytes_changed() const {
    std::uint64_t bytes = 0;
    for (const CapturedBuffer& buffer : buffers) {
        for (const std::uint64_t chunk : buffer.changed_chunks) bytes += buffer.size_of_chunk(chunk);
    }
    return bytes;
}

std::string describe(const CapturedLaunch& launch, const TextStyle& style) {
    const std::string line = users_line(launch.stack, style);
    return fmt::format(
        "{}<<<({}), ({})>>>{}{}", printable(short_symbol_name(launch.kernel)), join(launch.grid, ","),
        join(launch.block, ","), line.empty() ? "" : " from " + line,
        launch.replay_number == 0 ? "" : fmt::format(", in the {} replay of its graph", ordinal(launch.replay_number)));
}

std::string replay_command(const Path& folder, bool builds, std::string_view options) {
    const Path operand = folder.native().starts_with('-') ? "." / folder : folder;
    return fmt::format("pycudadbg replay {}{}{}{}", builds ? "--build " : "", options, options.empty() ? "" : " ",
                       printable(shell_quote(operand.native())));
}

std::string describe_size(std::uint64_t bytes) {
    constexpr std::array units = {"GiB", "MiB", "KiB"};
    for (unsigned shift = 30; const char* unit : units) {
        if (bytes >> shift != 0)
            return fmt::format("{:.1f} {}", static_cast<double>(bytes) / static_cast<double>(1ULL << shift), unit);
        shift -= 10;
    }
    return fmt::format("{} bytes", bytes);
}

Json outcome_json(CapturedLaunch::Outcome outcome) { return outcome; }

Json launch_json(const CapturedLaunch& launch) {
    return with_frames({{"kernel", launch.kernel},
                        {"grid", launch.grid},
                        {"block", launch.block},
                        {"shared_memory", launch.shared_memory},
                        {"architecture", launch.architecture},
                        {"function_attributes", launch.function_attributes},
                        {"launch_attributes", launch.launch_attributes},
                        {"limits", launch.limits},
                        {"parameters", list_json(launch.parameters, parameter_json)},
                        {"arguments", in_hex(launch.arguments)},
                        {"variable_pointers", launch.variable_pointers},
                        {"buffers", list_json(launch.buffers, buffer_json)},
                        {"regions", list_json(launch.regions, allocation_json)},
                        {"outcome", launch.outcome},
                        {"fault", launch.fault},
                        {"replay_number", launch.replay_number},
                        {"project", launch.project.native()},
                        {"python", launch.python.native()},
                        {"library", launch.library.native()},
                        {"is_users", launch.is_users},
                        {"kernel_sources", list_json(launch.kernel_sources, path_json)},
                        {"sources", list_json(launch.sources, path_json)},
                        {"triton_kernel", launch.triton_kernel},
                        {"triton_specialization", launch.triton_specialization}},
                       launch.stack);
}

CapturedLaunch launch_from(const Json& object) {
    const auto arguments = from_hex(object.at("arguments").get<std::string>());
    require_that(arguments.has_value(), "the arguments are not in hexadecimal");
    CapturedLaunch launch;
    object.at("kernel").get_to(launch.kernel);
    object.at("grid").get_to(launch.grid);
    object.at("block").get_to(launch.block);
    object.at("shared_memory").get_to(launch.shared_memory);
    object.at("architecture").get_to(launch.architecture);
    object.at("function_attributes").get_to(launch.function_attributes);
    object.at("launch_attributes").get_to(launch.launch_attributes);
    object.at("limits").get_to(launch.limits);
    launch.parameters = list_from(object.at("parameters"), parameter_from);
    launch.arguments = arguments.value_or("");
    object.at("variable_pointers").get_to(launch.variable_pointers);
    launch.buffers = list_from(object.at("buffers"), buffer_from);
    launch.regions = list_from(object.at("regions"), allocation_from);
    launch.outcome = enum_from<CapturedLaunch::Outcome>(object.at("outcome"));
    object.at("fault").get_to(launch.fault);
    launch.stack = stack_from(object);
    object.at("replay_number").get_to(launch.replay_number);
    launch.project = path_from(object.at("project"));
    launch.python = path_from(object.at("python"));
    launch.library = path_from(object.at("library"));
    object.at("is_users").get_to(launch.is_users);
    launch.kernel_sources = list_from(object.at("kernel_sources"), path_from);
    launch.sources = list_from(object.at("sources"), path_from);
    object.at("triton_kernel").get_to(launch.triton_kernel);
    object.at("triton_specialization").get_to(launch.triton_specialization);
    check_arguments(launch);
    check_memory(launch);
    return launch;
}

}  // namespace pycudadbg::core
