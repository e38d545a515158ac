#include "core/cuda/launch_arguments.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/binary/function_name.hpp"

namespace pycudadbg::core {
namespace {

using call_log::Parameter;
using call_log::Parameters;

std::string value_text(std::string_view type, std::string_view bytes) {
    static constexpr auto signed_types =
        std::to_array<std::string_view>({"signed char", "short", "int", "long", "long long"});
    if (bytes.empty() || bytes.size() > word_size) return {};
    const auto bits = first_of<std::uint64_t>(bytes);
    const auto unused_bits = static_cast<unsigned>(64 - 8 * bytes.size());
    if (type == "float") return fmt::format("{}", first_of<float>(bytes));
    if (type == "double") return fmt::format("{}", first_of<double>(bytes));
    if (type == "bool") return bits != 0 ? "true" : "false";
    if (std::ranges::count(signed_types, type) > 0)
        return std::to_string(static_cast<std::int64_t>(bits << unused_bits) >> unused_bits);
    if (type.starts_with("unsigned ") && !type.ends_with('*')) return std::to_string(bits);
    // A structure's bytes may be only padding.
    return type.empty() || type.ends_with('*') ? fmt::format("{:#x}", bits) : "";
}

std::vector<LaunchArgument::Pointer> pointers_in(std::string_view bytes, const AllocationMap& allocations,
                                                 Moment moment) {
    constexpr std::size_t most_pointers = 16;
    constexpr std::uint64_t lowest_address = 1U << 12U;
    std::vector<LaunchArgument::Pointer> pointers;
    for (std::size_t at = 0; at + word_size <= bytes.size() && pointers.size() < most_pointers; at += word_size) {
        const auto address = first_of<Address>(bytes.substr(at));
        auto holder = address.value < lowest_address ? std::nullopt : allocations.holder_of(address, moment);
        if (holder && (!holder->freed || bytes.size() <= call_log::largest_full_structure))
            pointers.push_back({at, address, std::move(*holder)});
    }
    return pointers;
}

struct RecordedParameters {
    explicit RecordedParameters(std::string_view recorded) {
        const std::size_t size = first_of<Parameters>(recorded).count * sizeof(Parameter);
        if (recorded.size() < sizeof(Parameters) + size) return;
        layout = items_of<Parameter>(recorded.substr(sizeof(Parameters), size));
        values = recorded.substr(sizeof(Parameters) + size);
    }

    std::vector<Parameter> layout;
    std::string_view values;
};

std::string_view part_of(std::string_view values, Parameter parameter) {
    return values.substr(std::min<std::size_t>(parameter.offset, values.size()), parameter.size);
}

}  // namespace

bool has_parameters(std::string_view recorded, std::string_view on_gpu) {
    const RecordedParameters ours(recorded);
    return on_gpu.empty() || std::ranges::all_of(ours.layout, [&](Parameter parameter) {
               return part_of(ours.values, parameter) == part_of(on_gpu, parameter);
           });
}

std::vector<LaunchArgument> decode_arguments(std::string_view signature, std::string_view recorded,
                                             const AllocationMap& allocations, Moment moment) {
    const auto [layout, values] = RecordedParameters(recorded);
    std::vector<std::string> types = parameter_types(signature);
    if (types.size() != layout.size()) types.assign(layout.size(), "");

    std::vector<LaunchArgument> arguments;
    for (const auto [offset, size] : layout) {
        const std::string_view bytes = part_of(values, {offset, size});
        const std::string& type = types[arguments.size()];
        LaunchArgument& argument = arguments.emplace_back(LaunchArgument{type, value_text(type, bytes), size});
        const bool is_number = !argument.value.empty() && !argument.value.starts_with("0x");
        if (!is_number && offset % word_size == 0) argument.pointers = pointers_in(bytes, allocations, moment);
    }
    return arguments;
}

}  // namespace pycudadbg::core
