#pragma once

#include "core/array/element.hpp"
#include "core/replay/events.hpp"

namespace pycudadbg::core {

// Compares one buffer as the captured launch left it with what a replay has left, a piece at a time. Its elements have
// the type that the kernel's parameters give it, and are otherwise bytes.
class BufferComparison {
public:
    BufferComparison(const CapturedLaunch& launch, const CapturedBuffer& buffer);

    // The next piece of each, of one size.
    void add(std::string_view captured, std::string_view replayed);

    // Nothing if they have the same bits.
    [[nodiscard]] std::optional<BufferDifference> difference() const;

private:
    void note_difference(std::uint64_t offset, const char* captured, const char* replayed);

    BufferDifference difference_;
    ElementType type_;
    std::uint64_t origin_ = 0;  // Where its argument points.
    std::uint64_t offset_ = 0;
};

}  // namespace pycudadbg::core
