#include "core/array/array.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/util/finding.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr std::int64_t elements_shown = 16;
constexpr std::int64_t largest_piece = 16 << 20;
constexpr double largest_array = 0x1p60;

struct Axis {
    std::int64_t length;
    std::int64_t stride;
    std::int64_t index_stride;
};

Address moved(Address address, std::int64_t bytes) { return address + static_cast<std::uint64_t>(bytes); }

Address address_of(const Array& array, std::int64_t index) {
    Address address = array.data;
    for (std::size_t axis = array.shape.size(); axis-- > 0; index /= array.shape[axis])
        address = moved(address, index % array.shape[axis] * array.strides[axis]);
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

class Decoder {
public:
    explicit Decoder(const Array& array)
        : encoding_(array.encoding), part_(array.element.part()), part_count_(array.element.part_count()) {}

    // What it gives lasts until the next call.
    const char* operator()(const char* stored) {
        if (!encoding_.is_big_endian && !encoding_.is_conjugated && !encoding_.is_negated) return stored;
        std::copy_n(stored, part_count_ * part_.size, element_.begin());
        for (std::size_t i = 0; i < part_count_; ++i) {
            const std::span<char> part = std::span(element_).subspan(i * part_.size, part_.size);
            if (encoding_.is_big_endian) std::ranges::reverse(part);
            if (encoding_.is_negated != (encoding_.is_conjugated && i == 1)) negate(part);
        }
        return element_.data();
    }

private:
    void negate(std::span<char> number) const {
        if (part_.kind == ElementType::Kind::floating) {
            number.back() = static_cast<char>(number.back() ^ 0x80);
            return;
        }
        std::uint64_t bits = 0;
        std::memcpy(&bits, number.data(), number.size());
        bits = -bits;
        std::memcpy(number.data(), &bits, number.size());
    }

    Encoding encoding_;
    ElementType part_;
    std::size_t part_count_;
    std::array<char, ElementType::largest> element_{};
};

class ElementWalk {
public:
    using Visit = std::function<void(std::int64_t, const char*)>;

    ElementWalk(const Array& array, const Memory& memory, const Visit& visit)
        : element_size_(static_cast<std::int64_t>(array.element.size)),
          decode_(array),
          memory_(memory),
          visit_(visit) {}

    // The axes have their strides in falling order, and none is negative.
    void split_and_visit(std::vector<Axis> axes, Address start, std::int64_t index) {
        std::int64_t extent = element_size_;
        for (const Axis& axis : axes) extent += (axis.length - 1) * axis.stride;
        if (extent <= largest_piece) {
            const auto piece = load_bytes(memory_, start, static_cast<std::size_t>(extent));
            if (!piece) {
                throw RequestError(error("command.failed",
                                         fmt::format("the memory at {:#x} cannot be read", start.value),
                                         "check the pointer and the count"));
            }
            return visit_piece(axes, piece->data(), index);
        }
        Axis& widest = *std::ranges::find_if(axes, [](const Axis& axis) { return axis.length > 1; });
        const std::int64_t length = widest.length;
        const std::int64_t half = widest.length = length / 2;
        split_and_visit(axes, start, index);
        widest.length = length - half;
        split_and_visit(axes, moved(start, half * widest.stride), index + half * widest.index_stride);
    }

private:
    void visit_piece(std::span<const Axis> axes, const char* bytes, std::int64_t index) {
        if (axes.empty()) return visit_(index, decode_(bytes));
        const Axis& axis = axes.front();
        for (std::int64_t i = 0; i < axis.length; ++i)
            visit_piece(axes.subspan(1), bytes + i * axis.stride, index + i * axis.index_stride);
    }

    std::int64_t element_size_;
    Decoder decode_;
    const Memory& memory_;
    const Visit& visit_;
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
    Decoder decode(array);
    // Neighbours are read together, as each read of a GPU is a command to the debugger.
    for (std::int64_t index = first; index < end;) {
        const Address start = address_of(array, index);
        std::size_t length = size;
        while (++index < end && address_of(array, index) == start + length) length += size;
        const auto bytes = load_bytes(memory, start, length);
        if (!bytes) return std::nullopt;
        for (std::size_t at = 0; at < length; at += size)
            texts.push_back(element_text(array.element, decode(&(*bytes)[at])));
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

void for_each_element(const Array& array, const Memory& memory,
                      const std::function<void(std::int64_t index, const char* bytes)>& visit) {
    if (array.count() == 0) return;
    std::vector<Axis> axes;
    Address start = array.data;
    std::int64_t first_index = 0;
    std::int64_t index_stride = 1;
    for (std::size_t i = array.shape.size(); i-- > 0; index_stride *= array.shape[i]) {
        Axis axis{array.shape[i], array.strides[i], index_stride};
        if (axis.stride < 0) {
            start = moved(start, (axis.length - 1) * axis.stride);
            first_index += (axis.length - 1) * axis.index_stride;
            axis = {axis.length, -axis.stride, -axis.index_stride};
        }
        axes.push_back(axis);
    }
    std::ranges::stable_sort(axes, std::greater(), &Axis::stride);
    ElementWalk(array, memory, visit).split_and_visit(std::move(axes), start, first_index);
}

}  // namespace pycudadbg::core
