#include "core/array/encoding.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>

namespace pycudadbg::core {
namespace {

template <class Bits, class Change>
void change_each(std::span<char> numbers, Change change) {
    for (std::size_t at = 0; at < numbers.size(); at += sizeof(Bits)) {
        const auto changed = static_cast<Bits>(change(bits_as<Bits>(&numbers[at])));
        std::memcpy(&numbers[at], &changed, sizeof changed);
    }
}

void swap_bytes(std::span<char> numbers, std::size_t size) {
    switch (size) {
        case 2: return change_each<std::uint16_t>(numbers, [](auto bits) { return __builtin_bswap16(bits); });
        case 4: return change_each<std::uint32_t>(numbers, [](auto bits) { return __builtin_bswap32(bits); });
        case 8: return change_each<std::uint64_t>(numbers, [](auto bits) { return __builtin_bswap64(bits); });
        default:
            for (std::size_t at = 0; at < numbers.size(); at += size) std::ranges::reverse(numbers.subspan(at, size));
    }
}

void negate_integers(std::span<char> numbers, std::size_t size) {
    switch (size) {
        case 1: return change_each<std::uint8_t>(numbers, std::negate());
        case 2: return change_each<std::uint16_t>(numbers, std::negate());
        case 4: return change_each<std::uint32_t>(numbers, std::negate());
        default: return change_each<std::uint64_t>(numbers, std::negate());
    }
}

}  // namespace

void decode(const Encoding& encoding, const ElementType& type, std::span<char> elements) {
    const ElementType part = type.part();
    if (encoding.is_big_endian) swap_bytes(elements, part.size);
    if (part.kind != ElementType::Kind::floating) {
        if (encoding.is_negated) negate_integers(elements, part.size);
        return;
    }
    const std::size_t size = type.size;
    for (std::size_t i = 0; i < type.part_count(); ++i) {
        if (encoding.is_negated == (encoding.is_conjugated && i == 1)) continue;
        for (std::size_t sign = (i + 1) * part.size - 1; sign < elements.size(); sign += size)
            elements[sign] = static_cast<char>(elements[sign] ^ 0x80);
    }
}

}  // namespace pycudadbg::core
