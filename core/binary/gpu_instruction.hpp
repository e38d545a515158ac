// The little that is needed of a GPU's machine code. NVIDIA does not publish its encoding, so the tests hold this
// against nvdisasm, and any instruction or GPU that it does not know gives nothing.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

namespace pycudadbg::core {

enum class AccessKind { read, write, atomic };

class GpuInstruction {
public:
    static constexpr std::size_t size = 16;
    static constexpr unsigned zero_register = 255;

    struct Operand {
        enum class Kind { number, general, uniform, predicate, constant };  // The last is by its offset in bank 0.

        Kind kind = Kind::number;
        std::uint32_t value = 0;
        bool operator==(const Operand&) const = default;
    };

    // A pair of registers and what is added to them.
    struct AddressOperand {
        unsigned low_register;
        std::int64_t offset;
    };

    struct Guard {
        unsigned predicate;
        bool is_negated;
    };

    struct Effects {
        unsigned first_register = 0;
        unsigned registers = 0;
        unsigned predicates = 0;  // A bit for each.
        bool are_uniform = false;

        [[nodiscard]] bool writes(Operand operand) const {
            if (operand.kind == Operand::Kind::predicate) return ((predicates >> operand.value) & 1U) != 0;
            return operand.kind == (are_uniform ? Operand::Kind::uniform : Operand::Kind::general) &&
                   operand.value - first_register < registers;
        }
    };

    // Nothing if the value is not known.
    using Reader = std::function<std::optional<std::uint32_t>(Operand)>;

    // The architecture is 90 for sm_90.
    GpuInstruction(std::string_view bytes, int architecture);

    [[nodiscard]] bool uses_texture_or_surface() const;

    // These are for an access to global memory, or to a generic address.
    [[nodiscard]] std::optional<AccessKind> access() const;
    [[nodiscard]] std::optional<AddressOperand> address() const;
    [[nodiscard]] std::optional<unsigned> access_size() const;

    // Nothing if every active thread runs it.
    [[nodiscard]] std::optional<Guard> guard() const;

    // Nothing if it may jump, or is not known.
    [[nodiscard]] std::optional<Effects> effects() const;

    // What it puts into one of its results. Nothing unless it is one of the ways in which an address is worked out.
    [[nodiscard]] std::optional<std::uint32_t> compute(Operand result, const Reader& read) const;

    // The register that it copies this one into, if that is all that it does.
    [[nodiscard]] std::optional<Operand> copy_made_of(Operand original) const;

    // In instructions from this one. Nothing unless it is a branch to a fixed place.
    [[nodiscard]] std::optional<std::int64_t> branch_distance() const;
    [[nodiscard]] bool is_indirect_branch() const;
    [[nodiscard]] bool is_return() const;
    [[nodiscard]] bool is_barrier() const;

private:
    [[nodiscard]] unsigned field(unsigned first_bit, unsigned bits) const;
    [[nodiscard]] std::int64_t signed_field(unsigned first_bit, unsigned bits) const;
    [[nodiscard]] unsigned operation() const;
    [[nodiscard]] Operand register_at(unsigned first_bit) const;
    [[nodiscard]] std::optional<Operand> constant(unsigned later_bytes) const;
    [[nodiscard]] std::optional<std::array<Operand, 3>> sources() const;
    [[nodiscard]] std::optional<std::uint64_t> carry_at(unsigned first_bit, const Reader& read) const;
    [[nodiscard]] std::optional<std::uint64_t> whole_result(const Reader& read) const;

    unsigned __int128 bits_;
    int architecture_;
};

}  // namespace pycudadbg::core
