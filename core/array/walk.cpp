#include "core/array/walk.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/util/finding.hpp"
#include "core/util/refusals.hpp"

namespace pycudadbg::core {
namespace {

// A piece from the host stays in the processor's cache. Each one from a GPU costs a command to the debugger.
constexpr std::int64_t largest_host_piece = 512 << 10;
constexpr std::int64_t largest_gpu_piece = 16 << 20;

struct Axis {
    std::int64_t length;
    std::int64_t stride;
    std::int64_t index_stride;
};

Address moved(Address address, std::int64_t bytes) { return address + static_cast<std::uint64_t>(bytes); }

// An array as it lies in memory. There is at least one axis, the strides are in falling order, and none is negative.
struct Block {
    Address start;
    std::int64_t first_index = 0;
    std::vector<Axis> axes{};
};

Block block_of(const Array& array) {
    Block block{array.data};
    std::int64_t index_stride = 1;
    for (std::size_t i = array.shape.size(); i-- > 0; index_stride *= array.shape[i]) {
        Axis axis{array.shape[i], array.strides[i], index_stride};
        if (axis.stride < 0) {
            block.start = moved(block.start, (axis.length - 1) * axis.stride);
            block.first_index += (axis.length - 1) * axis.index_stride;
            axis = {axis.length, -axis.stride, -axis.index_stride};
        }
        if (axis.length > 1) block.axes.push_back(axis);
    }
    if (block.axes.empty()) block.axes.push_back({1, 0, 0});
    std::ranges::stable_sort(block.axes, std::greater(), &Axis::stride);
    return block;
}

// Makes one axis of any that follow on from each other, so that rows are long. The indices then mean nothing.
Block with_axes_joined(Block block) {
    for (std::size_t i = block.axes.size() - 1; i > 0; --i) {
        const Axis inner = block.axes[i];
        Axis& outer = block.axes[i - 1];
        if (outer.stride != inner.length * inner.stride) continue;
        outer = {outer.length * inner.length, inner.stride, 0};
        block.axes.erase(block.axes.begin() + static_cast<std::ptrdiff_t>(i));
    }
    return block;
}

// Gives each run along the last axis to `visit(axis, stored bytes, index)`.
template <class Visit>
class RowWalk {
public:
    RowWalk(const Array& array, const Memory& memory, Visit visit)
        : element_size_(static_cast<std::int64_t>(array.element.size)),
          largest_piece_(array.device == "cpu" ? largest_host_piece : largest_gpu_piece),
          memory_(memory),
          visit_(visit) {}

    void split_and_visit(Block block) {
        std::int64_t extent = element_size_;
        for (const Axis& axis : block.axes) extent += (axis.length - 1) * axis.stride;
        if (extent <= largest_piece_)
            return visit_rows(block.axes, read(block.start, static_cast<std::size_t>(extent)), block.first_index);
        Axis& widest = *std::ranges::find_if(block.axes, [](const Axis& axis) { return axis.length > 1; });
        const std::int64_t length = widest.length;
        const std::int64_t half = widest.length = length / 2;
        split_and_visit(block);
        widest.length = length - half;
        block.start = moved(block.start, half * widest.stride);
        block.first_index += half * widest.index_stride;
        split_and_visit(std::move(block));
    }

private:
    const char* read(Address start, std::size_t size) {
        if (piece_.size() < size) piece_.resize(size);
        if (memory_.read(start, std::as_writable_bytes(std::span(piece_).first(size)))) return piece_.data();
        throw unreadable_value(fmt::format("the memory at {:#x} cannot be read", start.value),
                               "check the pointer and the count");
    }

    void visit_rows(std::span<const Axis> axes, const char* bytes, std::int64_t index) {
        const Axis& axis = axes.front();
        if (axes.size() == 1) return visit_(axis, bytes, index);
        for (std::int64_t i = 0; i < axis.length; ++i)
            visit_rows(axes.subspan(1), bytes + i * axis.stride, index + i * axis.index_stride);
    }

    std::int64_t element_size_;
    std::int64_t largest_piece_;
    const Memory& memory_;
    Visit visit_;
    std::vector<char> piece_;
};

// A copy of a size that the compiler knows is one instruction.
void gather(char* to, const char* from, std::size_t count, std::size_t stride, std::size_t size) {
    const auto copy_each = [=](std::size_t known_size) {
        for (std::size_t i = 0; i < count; ++i) std::memcpy(to + i * known_size, from + i * stride, known_size);
    };
    if (stride == size) return static_cast<void>(std::memcpy(to, from, count * size));
    switch (size) {
        case 1: return copy_each(1);
        case 2: return copy_each(2);
        case 4: return copy_each(4);
        case 8: return copy_each(8);
        default: return copy_each(size);
    }
}

}  // namespace

void for_each_element(const Array& array, const Memory& memory,
                      const std::function<void(std::int64_t index, const char* bytes)>& visit) {
    if (array.count() == 0) return;
    std::vector<char> decoded(array.element.size);
    RowWalk(array, memory, [&](const Axis& row, const char* first, std::int64_t first_index) {
        for (std::int64_t i = 0; i < row.length; ++i) {
            const char* bytes = first + i * row.stride;
            if (array.encoding.needs_decoding()) {
                std::memcpy(decoded.data(), bytes, decoded.size());
                decode(array.encoding, array.element, decoded);
                bytes = decoded.data();
            }
            visit(first_index + i * row.index_stride, bytes);
        }
    }).split_and_visit(block_of(array));
}

void for_each_batch(const Array& array, const Memory& memory,
                    const std::function<void(std::span<const char> elements)>& visit) {
    if (array.count() == 0) return;
    const std::size_t size = array.element.size;
    const std::size_t capacity = batch_bytes / size;
    std::vector<char> batch(batch_bytes);
    std::size_t held = 0;
    const auto hand_over = [&] {
        const std::span elements(batch.data(), std::exchange(held, 0) * size);
        decode(array.encoding, array.element, elements);
        visit(elements);
    };
    RowWalk(array, memory, [&](const Axis& row, const char* bytes, std::int64_t /*index*/) {
        const auto length = static_cast<std::size_t>(row.length);
        const auto stride = static_cast<std::size_t>(row.stride);
        for (std::size_t done = 0; done < length;) {
            if (held == capacity) hand_over();
            const std::size_t count = std::min(length - done, capacity - held);
            gather(&batch[held * size], bytes + done * stride, count, stride, size);
            held += count;
            done += count;
        }
    }).split_and_visit(with_axes_joined(block_of(array)));
    hand_over();
}

}  // namespace pycudadbg::core
