#include "core/binary/gpu_instruction.hpp"

#include <algorithm>

#include "core/util/bytes.hpp"

namespace pycudadbg::core {
namespace {

constexpr int oldest_architecture = 75;
constexpr int newest_architecture = 121;
constexpr int hopper = 90;
constexpr int blackwell = 100;

// By nvdisasm's names. The three bits above these say where the operands come from.
enum Operation : unsigned {
    unknown = 0,
    mov = 0x002,
    sel = 0x007,
    fsel = 0x008,
    fsetp = 0x00b,
    isetp = 0x00c,
    iadd3 = 0x010,
    lea = 0x011,
    lop3 = 0x012,
    prmt = 0x016,
    shf = 0x019,
    fmul = 0x020,
    fadd = 0x021,
    ffma = 0x023,
    imad = 0x024,
    imad_wide = 0x025,
    viadd = 0x036,
    i2fp = 0x045,
    uldc = 0x0b9,
    r2ur = 0x0ca,
    nop = 0x118,
    s2r = 0x119,
    bar = 0x11d,
    ret = 0x150,
    bra = 0x147,
    brx = 0x149,
    jmp = 0x14a,
    jmx = 0x14c,
    brxu = 0x158,
    jmxu = 0x159,
    tex = 0x160,
    txq = 0x170,
    ld = 0x180,
    ldg = 0x181,
    ldc = 0x182,
    st = 0x185,
    stg = 0x186,
    atom = 0x18a,
    atom_cas = 0x18b,
    red = 0x18e,
    membar = 0x192,
    suatom = 0x194,
    sured = 0x1a0,
    atomg_float = 0x1a3,
    red_float = 0x1a6,
    atomg = 0x1a8,
    atomg_cas = 0x1a9,
    errbar = 0x1ab,
    ldgsts = 0x1ae,
    s2ur = 0x1c3,
};

constexpr unsigned size_of_word = 4;  // Codes for the size of what is loaded.
constexpr unsigned size_of_pair = 5;

constexpr unsigned true_predicate = 7;

constexpr unsigned destination_at = 16;
constexpr unsigned first_source_at = 24;
constexpr unsigned has_wide_address_at = 72;
constexpr unsigned has_uniform_register_at = 91;

}  // namespace

GpuInstruction::GpuInstruction(std::string_view bytes, int architecture)
    : bits_(bytes.size() < size ? 0 : first_of<unsigned __int128>(bytes)), architecture_(architecture) {}

unsigned GpuInstruction::field(unsigned first_bit, unsigned bits) const {
    return static_cast<unsigned>(bits_ >> first_bit) & ((1U << bits) - 1);
}

std::int64_t GpuInstruction::signed_field(unsigned first_bit, unsigned bits) const {
    return std::int64_t{field(first_bit, bits)} - (std::int64_t{field(first_bit + bits - 1, 1)} << bits);
}

unsigned GpuInstruction::operation() const {
    return oldest_architecture <= architecture_ && architecture_ <= newest_architecture ? field(0, 9) : unknown;
}

// Each kind has a run of operations to itself.
bool GpuInstruction::uses_texture_or_surface() const {
    return (tex <= operation() && operation() <= txq) || (suatom <= operation() && operation() <= sured);
}

std::optional<AccessKind> GpuInstruction::access() const {
    switch (operation()) {
        case ld:
        case ldg:
        case ldgsts: return AccessKind::read;
        case st:
        case stg: return AccessKind::write;
        case atom:
        case atom_cas:
        case atomg:
        case atomg_cas:
        case atomg_float:
        case red:
        case red_float: return AccessKind::atomic;
        default: return std::nullopt;
    }
}

std::optional<GpuInstruction::AddressOperand> GpuInstruction::address() const {
    const unsigned low_register = field(first_source_at, 8);
    const bool is_atomic = access() == AccessKind::atomic;
    if (!access() || low_register == zero_register || (is_atomic && architecture_ >= blackwell)) return std::nullopt;
    // The uniform register holds either a descriptor, which plays no part in the address, or something to add.
    const bool has_uniform = field(has_uniform_register_at, 1) != 0;
    const bool has_descriptor =
        has_uniform && architecture_ > oldest_architecture && field(is_atomic ? 71 : 76, 1) != 0;
    if (has_uniform != has_descriptor) return std::nullopt;
    if (operation() == ldgsts)
        return has_descriptor ? std::optional(AddressOperand{low_register, signed_field(32, 12)}) : std::nullopt;
    if (field(has_wide_address_at, 1) == 0) return std::nullopt;
    const bool has_long_offset = !has_uniform && (operation() == ld || operation() == st);
    return AddressOperand{low_register,
                          has_long_offset ? static_cast<std::int32_t>(bits_ >> 32U) : signed_field(40, 24)};
}

std::optional<unsigned> GpuInstruction::access_size() const {
    constexpr std::array sizes = {1U, 1U, 2U, 2U, 4U, 8U, 16U};
    const unsigned code = field(73, 3);
    const bool is_plain = access() && access() != AccessKind::atomic;
    return is_plain && code < sizes.size() ? std::optional(sizes[code]) : std::nullopt;
}

std::optional<GpuInstruction::Guard> GpuInstruction::guard() const {
    return field(12, 4) == true_predicate ? std::nullopt : std::optional(Guard{field(12, 3), field(15, 1) != 0});
}

std::optional<GpuInstruction::Effects> GpuInstruction::effects() const {
    const unsigned first = field(destination_at, 8);
    // From Blackwell on, some of the plain ones have a form that writes a pair.
    const unsigned plain = architecture_ >= blackwell ? 2 : 1;
    const unsigned one = 1U << field(81, 3);
    const unsigned both = one | 1U << field(84, 3);
    switch (operation()) {
        case st:
        case stg:
        case red:
        case red_float:
        case ldgsts:
        case nop:
        case membar:
        case errbar: return Effects{};
        case bra:
            return branch_distance() == 1 ? std::optional(Effects{}) : std::nullopt;  // Unoptimised code has such.
        case isetp:
        case fsetp: return Effects{.predicates = both};
        case r2ur:
        case s2ur: return Effects{first, plain, operation() == r2ur ? one : 0, true};
        case uldc: return Effects{first, field(73, 3) == size_of_pair ? 2U : 1U, 0, true};
        case mov:
        case sel:
        case fsel:
        case prmt:
        case shf:
        case fmul:
        case fadd:
        case ffma:
        case viadd:
        case i2fp:
        case s2r: return Effects{first, plain};
        case iadd3: return Effects{first, plain, both};
        case lea:
        case lop3:
        case imad: return Effects{first, plain, one};
        case imad_wide: return Effects{first, 2, one};
        case ldc: return Effects{first, field(73, 3) < size_of_pair ? 1U : 2 * plain};
        case ld:
        case ldg: return access_size() ? std::optional(Effects{first, (*access_size() + 3) / 4}) : std::nullopt;
        case atom:
        case atom_cas:
        case atomg:
        case atomg_cas:
        case atomg_float: return Effects{first, 4, one};
        default: return std::nullopt;
    }
}

GpuInstruction::Operand GpuInstruction::register_at(unsigned first_bit) const {
    const unsigned number = field(first_bit, 8);
    return number == zero_register ? Operand{} : Operand{Operand::Kind::general, number};
}

std::optional<GpuInstruction::Operand> GpuInstruction::constant(unsigned later_bytes) const {
    if (field(54, 5) != 0) return std::nullopt;
    return Operand{Operand::Kind::constant, field(38, 16) + later_bytes};
}

// Nothing if one is negated.
std::optional<std::array<GpuInstruction::Operand, 3>> GpuInstruction::sources() const {
    enum Form : unsigned { registers = 1, number_last, constant_last, number, constant_second, uniform, uniform_last };
    constexpr unsigned zero_uniform = 63;
    const unsigned form = field(9, 3);
    std::optional<Operand> varied = register_at(32);
    if (form == number || form == number_last) {
        varied = {Operand::Kind::number, static_cast<std::uint32_t>(bits_ >> 32U)};
    } else if (field(62, 2) != 0) {
        return std::nullopt;
    } else if (form == constant_second || form == constant_last) {
        varied = constant(0);
    } else if (form == uniform || form == uniform_last) {
        varied = field(32, 6) == zero_uniform ? Operand{} : Operand{Operand::Kind::uniform, field(32, 6)};
    }
    if (!varied) return std::nullopt;
    if (form == number_last || form == constant_last || form == uniform_last)
        return std::array{register_at(first_source_at), register_at(64), *varied};
    return std::array{register_at(first_source_at), *varied, register_at(64)};
}

std::optional<std::uint64_t> GpuInstruction::carry_at(unsigned first_bit, const Reader& read) const {
    const unsigned predicate = field(first_bit, 3);
    const auto value = predicate == true_predicate ? 1 : read({Operand::Kind::predicate, predicate});
    return value ? std::optional<std::uint64_t>((*value != 0) != (field(first_bit + 3, 1) != 0)) : std::nullopt;
}

// With the carry or the second register in its high half.
std::optional<std::uint64_t> GpuInstruction::whole_result(const Reader& read) const {
    const auto operands = sources();
    if (!operands) return std::nullopt;
    bool is_known = true;
    const auto need = [&](auto value) {
        is_known = is_known && value;
        return std::uint64_t{value.value_or(0)};
    };
    const auto source = [&](std::size_t index) { return need(read((*operands)[index])); };
    const auto widened = [](std::uint64_t word, bool is_signed) {
        return is_signed ? static_cast<std::uint64_t>(static_cast<std::int32_t>(word)) : word;
    };
    const auto carry = [&](unsigned first_bit) { return field(74, 1) == 0 ? 0 : need(carry_at(first_bit, read)); };
    const auto half = [&](std::uint64_t pair) { return field(80, 1) != 0 ? pair >> 32U : pair & UINT32_MAX; };
    const bool is_signed = field(73, 1) != 0;
    const bool negates_first = field(72, 1) != 0;
    const bool negates_last = field(75, 1) != 0;

    std::optional<std::uint64_t> result;
    if (operation() == mov && field(72, 4) == 0b1111) {
        result = source(1);
    } else if (operation() == iadd3 && !negates_first && !negates_last) {
        result = source(0) + source(1) + source(2) + carry(87) + carry(77);
    } else if (operation() == imad && !negates_first && !negates_last) {
        result = source(0) * source(1) + source(2) + carry(87);
    } else if (operation() == imad_wide && !negates_first && !negates_last && field(74, 1) == 0) {
        Operand upper = (*operands)[2];
        if (upper.kind == Operand::Kind::number && upper.value != 0) return std::nullopt;
        if (upper.kind != Operand::Kind::number) upper.value += upper.kind == Operand::Kind::constant ? 4 : 1;
        result = widened(source(0), is_signed) * widened(source(1), is_signed) + source(2) + (need(read(upper)) << 32U);
    } else if (operation() == lea && !negates_first) {
        const bool has_upper = field(80, 1) != 0 && !is_signed;
        const std::uint64_t pair = has_upper ? source(2) << 32U | source(0) : widened(source(0), is_signed);
        result = half(pair << field(75, 5)) + source(1) + carry(87);
    } else if (operation() == shf && source(1) < 32) {
        const std::uint64_t pair = source(2) << 32U | source(0);
        const bool is_arithmetic = field(73, 1) == 0;
        const auto signed_pair = static_cast<std::int64_t>(pair);
        result = half(field(76, 1) == 0 ? pair << source(1)
                      : is_arithmetic   ? static_cast<std::uint64_t>(signed_pair >> source(1))
                                        : pair >> source(1));
    }
    return is_known ? result : std::nullopt;
}

std::optional<std::uint32_t> GpuInstruction::compute(Operand result, const Reader& read) const {
    const unsigned part = result.value - field(destination_at, 8);
    if (architecture_ >= blackwell || guard()) return std::nullopt;
    if (operation() == uldc || operation() == ldc) {
        const bool is_plain =
            field(73, 3) >= size_of_word && (operation() == ldc ? field(78, 2) == 0 : field(9, 3) == 5);
        const auto index = operation() == ldc ? read(register_at(first_source_at)) : 0;
        const auto source = is_plain && index ? constant(*index + 4 * part) : std::nullopt;
        return source ? read(*source) : std::nullopt;
    }
    const bool is_carry = result.kind == Operand::Kind::predicate;
    const bool has_one_carry = operation() == lea || (operation() == iadd3 && field(84, 3) == true_predicate);
    if (is_carry && (!has_one_carry || result.value != field(81, 3))) return std::nullopt;
    const auto whole = whole_result(read);
    return whole ? std::optional<std::uint32_t>(*whole >> (is_carry || part == 1 ? 32U : 0U)) : std::nullopt;
}

std::optional<GpuInstruction::Operand> GpuInstruction::copy_made_of(Operand original) const {
    const bool is_copy = operation() == mov && field(72, 4) == 0b1111 && !guard() && architecture_ < blackwell;
    const auto operands = is_copy ? sources() : std::nullopt;
    return operands && (*operands)[1] == original ? std::optional(register_at(destination_at)) : std::nullopt;
}

std::optional<std::int64_t> GpuInstruction::branch_distance() const {
    if (operation() != bra) return std::nullopt;
    const std::int64_t words = signed_field(34, 30);
    return 1 + (architecture_ >= hopper ? words * 256 + field(16, 8) : words) / 4;
}

bool GpuInstruction::is_indirect_branch() const {
    return std::ranges::count(std::array{brx, jmp, jmx, brxu, jmxu}, operation()) > 0;
}

bool GpuInstruction::is_return() const { return operation() == ret; }

// One that only arrives does not wait.
bool GpuInstruction::is_barrier() const { return operation() == bar && field(77, 2) != 1; }

}  // namespace pycudadbg::core
