#include "core/array/subscript.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/util/finding.hpp"
#include "core/util/refusals.hpp"

namespace pycudadbg::core {
namespace {

std::int64_t length_of(const Array& array, std::size_t axis) {
    if (axis >= array.shape.size())
        throw bad_expression(fmt::format("there are too many indices for this {}", array.kind));
    return array.shape[axis];
}

}  // namespace

std::size_t axis_numbered(const Array& array, std::int64_t number) {
    const std::int64_t count = std::ssize(array.shape);
    if (number < -count || number >= count)
        throw bad_expression(fmt::format("there is no dimension {}, as this {} has {}", number, array.kind, count));
    return static_cast<std::size_t>(number < 0 ? number + count : number);
}

Array at_index(Array array, std::size_t axis, std::int64_t index) {
    const std::int64_t length = length_of(array, axis);
    if (index < -length || index >= length)
        throw bad_expression(fmt::format("index {} is out of range for a dimension of size {}", index, length));
    array.data = array.data + static_cast<std::uint64_t>((index < 0 ? index + length : index) * array.strides[axis]);
    array.shape.erase(array.shape.begin() + static_cast<std::ptrdiff_t>(axis));
    array.strides.erase(array.strides.begin() + static_cast<std::ptrdiff_t>(axis));
    return array;
}

Array sliced(Array array, std::size_t axis, std::optional<std::int64_t> start, std::optional<std::int64_t> stop) {
    const std::int64_t length = length_of(array, axis);
    const auto within = [length](std::int64_t bound) {
        return std::clamp<std::int64_t>(bound < 0 ? bound + length : bound, 0, length);
    };
    const std::int64_t first = within(start.value_or(0));
    array.shape[axis] = std::max(first, within(stop.value_or(length))) - first;
    array.data = array.data + static_cast<std::uint64_t>(first * array.strides[axis]);
    return array;
}

std::vector<std::int64_t> strides_in_elements(const Array& array) {
    if (!array.element.is_known())
        throw unreadable_value(fmt::format("the size of a {} is not known", array.element.name));
    std::vector<std::int64_t> strides = array.strides;
    for (std::int64_t& stride : strides) stride /= static_cast<std::int64_t>(array.element.size);
    return strides;
}

std::string only_element(const Array& array, const Memories& memories) {
    if (array.count() != 1)
        throw bad_expression(fmt::format("this {} has {} elements, not one", array.kind, array.count()));
    const Memory* memory = memories.holding(array);
    const auto texts = memory != nullptr ? element_texts(array, *memory, 0, 1) : std::nullopt;
    if (texts) return texts->front();
    if (!array.why_withheld.empty()) throw unreadable_value("its element cannot be read: " + array.why_withheld);
    throw unreadable_value(fmt::format("its {} element on {} cannot be read here", array.element.name, array.device));
}

}  // namespace pycudadbg::core
