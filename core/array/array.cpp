#include "core/array/array.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr std::int64_t elements_shown = 16;
constexpr double largest_array = 0x1p60;

Address address_of(const Array& array, std::int64_t index) {
    Address address = array.data;
    for (std::size_t axis = array.shape.size(); axis-- > 0; index /= array.shape[axis])
        address = address + static_cast<std::uint64_t>(index % array.shape[axis] * array.strides[axis]);
    return address;
}

bool is_contiguous(const Array& array) {
    Array contiguous = array;
    contiguous.make_contiguous();
    for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
        if (array.shape[axis] > 1 && array.strides[axis] != contiguous.strides[axis]) return false;
    }
    return true;
}

// ", strides=[1, 3]", in elements if they are whole ones. A field of a structured array has others.
std::string strides_text(const Array& array) {
    if (!array.element.is_known() || is_contiguous(array)) return "";
    const auto size = static_cast<std::int64_t>(array.element.size);
    if (std::ranges::any_of(array.strides, [&](std::int64_t stride) { return stride % size != 0; }))
        return fmt::format(", byte_strides=[{}]", join(array.strides, ", "));
    std::vector<std::int64_t> in_elements = array.strides;
    for (std::int64_t& stride : in_elements) stride /= size;
    return fmt::format(", strides=[{}]", join(in_elements, ", "));
}

class Zeros final : public Memory {
public:
    [[nodiscard]] bool read(Address /*from*/, std::span<std::byte> out) const override {
        std::ranges::fill(out, std::byte{0});
        return true;
    }
};

}  // namespace

std::int64_t Array::count() const {
    std::int64_t product = 1;
    for (const std::int64_t length : shape) product *= length;
    return product;
}

std::int64_t Array::extent() const {
    if (count() == 0) return 0;
    auto bytes = static_cast<std::int64_t>(element.size);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) bytes += (shape[axis] - 1) * std::abs(strides[axis]);
    return bytes;
}

bool Array::is_plausible() const {
    if (shape.size() > most_dimensions || strides.size() != shape.size()) return false;
    double elements = 1;
    double extent = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] < 0) return false;
        elements *= static_cast<double>(std::max<std::int64_t>(shape[axis], 1));
        extent += static_cast<double>(shape[axis]) * std::abs(static_cast<double>(strides[axis]));
    }
    return elements * static_cast<double>(element.size + 1) < largest_array && extent < largest_array;
}

void Array::make_contiguous() {
    strides.resize(shape.size());
    std::uint64_t stride = element.size;
    for (std::size_t axis = shape.size(); axis-- > 0; stride *= static_cast<std::uint64_t>(shape[axis]))
        strides[axis] = static_cast<std::int64_t>(stride);
}

const Memory* Memories::holding(const Array& array) const {
    static const Zeros zeros;
    if (!array.element.is_known() || !array.why_withheld.empty()) return nullptr;
    if (array.encoding.is_all_zeros) return &zeros;
    if (array.device.starts_with("cuda")) return gpu;
    return array.device == "cpu" ? &host : nullptr;
}

std::optional<std::vector<std::string>> element_texts(const Array& array, const Memory& memory, std::int64_t first,
                                                      std::int64_t count) {
    const std::size_t size = array.element.size;
    const std::int64_t end = std::min(array.count(), first + count);
    std::vector<std::string> texts;
    // Neighbours are read together, as each read of a GPU is a command to the debugger.
    for (std::int64_t index = first; index < end;) {
        const Address start = address_of(array, index);
        std::size_t length = size;
        while (++index < end && address_of(array, index) == start + length) length += size;
        auto bytes = load_bytes(memory, start, length);
        if (!bytes) return std::nullopt;
        decode(array.encoding, array.element, *bytes);
        for (std::size_t at = 0; at < length; at += size) texts.push_back(element_text(array.element, &(*bytes)[at]));
    }
    return texts;
}

std::string describe(const Array& array, const Memories& memories) {
    std::string heading =
        fmt::format("{}{}(shape=[{}]{}, dtype={}, device={})", array.whole ? array.whole->relation + ": " : "",
                    array.kind, join(array.shape, ", "), strides_text(array), array.element.name, array.device);
    if (!array.why_withheld.empty()) return fmt::format("{} <{}>", heading, array.why_withheld);
    const Memory* memory = memories.holding(array);
    if (memory == nullptr) return heading;
    const auto texts = element_texts(array, *memory, 0, elements_shown);
    if (!texts) return heading + " <unreadable>";
    return fmt::format("{} [{}{}]", heading, join(*texts, ", "), array.count() > elements_shown ? ", ..." : "");
}

}  // namespace pycudadbg::core
