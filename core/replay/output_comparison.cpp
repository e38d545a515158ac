#include "core/replay/output_comparison.hpp"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "core/binary/device_names.hpp"
#include "core/process/memory.hpp"
#include "core/util/bytes.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// "float" of "float const*". Empty unless it is a pointer.
std::string pointee_of(std::string type) {
    for (const char* qualifier : {" const", " volatile", " restrict", " __restrict"})
        type = replace_all(std::move(type), qualifier, "");
    return type.ends_with('*') ? type.substr(0, type.size() - 1) : "";
}

std::string name_of_argument(std::size_t index, const KernelParameter& parameter, std::uint64_t offset) {
    return fmt::format("argument {}{}{}", index + 1, parameter.name.empty() ? "" : fmt::format(" ({})", parameter.name),
                       parameter.size > word_size ? fmt::format(", byte {}", offset) : "");
}

}  // namespace

BufferComparison::BufferComparison(const CapturedLaunch& launch, const CapturedBuffer& buffer)
    : difference_{.name = "", .start = buffer.start, .allocation = buffer.allocation} {
    std::set<std::string> types;
    for (std::size_t index = 0; buffer.kind == CapturedBuffer::Kind::reached && index < launch.parameters.size();
         ++index) {
        const KernelParameter& parameter = launch.parameters[index];
        for (std::uint64_t at = 0; at + word_size <= parameter.size; at += word_size) {
            const auto address = first_of<Address>(std::string_view(launch.arguments).substr(parameter.offset + at));
            if (!buffer.range().contains(address)) continue;
            types.insert(pointee_of(parameter.type));
            if (!difference_.name.empty()) continue;
            difference_.name = name_of_argument(index, parameter, at);
            origin_ = address - buffer.start;
        }
    }
    if (difference_.name.empty())
        difference_.name = buffer.kind == CapturedBuffer::Kind::variable
                               ? "variable " + name_in_any_build(buffer.symbol)
                           : buffer.kind == CapturedBuffer::Kind::margin ? "memory outside its buffers"
                                                                         : "memory that a stored pointer leads to";
    type_ = element_type_named(types.size() == 1 ? *types.begin() : "");
    const bool has_elements = type_.is_known() && type_.kind != ElementType::Kind::complex &&
                              origin_ % type_.size == 0 && buffer.size % type_.size == 0;
    if (has_elements) difference_.type = type_.name;
    if (!has_elements) type_ = element_type_named("uint8");
    difference_.elements = buffer.size / type_.size;
}

void BufferComparison::add(std::string_view captured, std::string_view replayed) {
    const std::uint64_t start = std::exchange(offset_, offset_ + captured.size());
    if (captured == replayed) return;
    for (std::size_t at = 0; at + type_.size <= captured.size(); at += type_.size) {
        if (captured.substr(at, type_.size) != replayed.substr(at, type_.size))
            note_difference(start + at, &captured[at], &replayed[at]);
    }
}

void BufferComparison::note_difference(std::uint64_t offset, const char* captured, const char* replayed) {
    if (difference_.count++ == 0) {
        difference_.first = static_cast<std::int64_t>(offset - origin_) / static_cast<std::int64_t>(type_.size);
        difference_.first_captured = element_text(type_, captured);
        difference_.first_replayed = element_text(type_, replayed);
    }
    if (difference_.type.empty()) return;
    const long double distance = std::abs(element_value(type_, captured) - element_value(type_, replayed));
    if (std::isfinite(distance)) {
        difference_.largest = std::max(difference_.largest.value_or(0), static_cast<double>(distance));
    } else {
        ++difference_.not_finite;
    }
}

std::optional<BufferDifference> BufferComparison::difference() const {
    return difference_.count == 0 ? std::nullopt : std::optional(difference_);
}

}  // namespace pycudadbg::core
