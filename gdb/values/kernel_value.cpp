#include "gdb/values/kernel_value.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/util/bytes.hpp"
#include "core/util/text.hpp"
#include "gdb/api/errors.hpp"

namespace pycudadbg::gdb {
namespace {

using NumberKind = core::ElementType::Kind;

constexpr std::string_view triton_block_type = "triton_block<";
constexpr std::int64_t most_elements_a_thread = 1 << 19;
constexpr std::int64_t elements_after_pointer = 4;

std::int64_t volume_of(std::span<const std::int64_t> shape) {
    std::int64_t count = 1;
    for (const std::int64_t length : shape) count *= length;
    return count;
}

std::string coordinates_of(std::int64_t index, std::span<const std::int64_t> shape) {
    std::vector<std::int64_t> coordinates(shape.size());
    for (std::size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) coordinates[axis] = index % shape[axis];
    return core::join(coordinates, ", ");
}

std::string text_of_number(const KernelNumber& number) {
    if (number.type.kind == NumberKind::boolean) return number.bytes.front() != 0 ? "True" : "False";
    return core::element_text(number.type, number.bytes.data());
}

std::string held_elements(const TritonBlock& block, std::size_t most) {
    std::vector<std::string> texts;
    for (const auto& [index, bytes] : block.elements) {
        if (texts.size() == most) return '{' + core::join(texts, ", ") + ", ...}";
        const KernelValue element = value_of_type(block.type, bytes);
        const auto* pointer = std::get_if<KernelPointer>(&element);
        texts.push_back(fmt::format("[{}] = {}", coordinates_of(index, block.shape),
                                    pointer != nullptr ? fmt::format("{:#x}", pointer->address.value)
                                                       : text_of_number(std::get<KernelNumber>(element))));
    }
    return '{' + core::join(texts, ", ") + '}';
}

std::string text_of_pointer(const KernelPointer& pointer, const core::Memories& memories) {
    core::Array first{
        .element = pointer.target, .shape = {elements_after_pointer}, .strides = {}, .data = pointer.address};
    first.make_contiguous();
    const auto texts =
        memories.gpu != nullptr ? core::element_texts(first, *memories.gpu, 0, elements_after_pointer) : std::nullopt;
    return fmt::format("({} *) {:#x}{}", pointer.target.name, pointer.address.value,
                       texts ? " [" + core::join(*texts, ", ") + ", ...]" : "");
}

}  // namespace

// "triton_block<float32, 4, 16, 32>" has 4 elements of a block of 16 by 32, and then their indices.
std::optional<TritonBlock> TritonBlock::read(std::string_view debuggers_type, core::Address place,
                                             const core::Memory& local) {
    const std::size_t start = debuggers_type.find(triton_block_type);
    if (start == std::string_view::npos) return std::nullopt;
    const std::string_view rest = debuggers_type.substr(start + triton_block_type.size());
    const auto words = core::split(rest.substr(0, rest.find('>')), ',');
    if (words.size() < 3) return std::nullopt;
    const auto number_in = [](std::string_view word) {
        return core::parse_number<std::int64_t>(core::trim(word)).value_or(0);
    };
    TritonBlock block{core::replace_all(std::string(words[0]), " ", ""), {}, {}, place, number_in(words[1])};
    std::ranges::transform(std::span(words).subspan(2), std::back_inserter(block.shape), number_in);
    const std::size_t size =
        block.type.ends_with('*') ? sizeof(core::Address) : core::element_type_named(block.type).size;
    if (size == 0 || block.slots <= 0 || block.slots > most_elements_a_thread || volume_of(block.shape) <= 0)
        return std::nullopt;

    const auto slots = static_cast<std::size_t>(block.slots);
    const std::size_t index_size = volume_of(block.shape) <= 1 << 16 ? 2 : 4;
    const std::size_t indices = (slots * size + 7) / 8 * 8;
    const auto bytes = core::load_bytes(local, place, indices + slots * index_size);
    if (!bytes) throw unreadable_value("this thread's local memory cannot be read");
    for (std::size_t slot = 0; slot < slots; ++slot)
        block.elements[core::bits_as<std::uint32_t>(&(*bytes)[indices + slot * index_size], index_size)] =
            bytes->substr(slot * size, size);
    return block;
}

std::string TritonBlock::heading() const {
    return fmt::format("block(shape=[{}], dtype={})", core::join(shape, ", "), type);
}

KernelValue value_of_type(std::string_view type, std::string bytes) {
    if (!type.ends_with('*')) return KernelNumber{core::element_type_named(type), std::move(bytes)};
    return KernelPointer{core::element_type_named(type.substr(0, type.size() - 1)),
                         core::first_of<core::Address>(bytes)};
}

KernelValue element_of(const TritonBlock& block, std::span<const std::int64_t> indices) {
    if (indices.size() != block.shape.size())
        throw bad_expression(fmt::format("a {} takes an index for each dimension", block.heading()));
    std::int64_t flat = 0;
    for (std::size_t axis = 0; const std::int64_t index : indices) {
        const std::int64_t length = block.shape[axis++];
        if (index < -length || index >= length)
            throw bad_expression(fmt::format("index {} is out of range for a dimension of size {}", index, length));
        flat = flat * length + (index + length) % length;
    }
    if (!block.elements.contains(flat)) {
        throw unreadable_value(
            fmt::format("element [{}] of that block is another thread's", core::join(indices, ", ")),
            "`print` of the block lists this thread's; `cuda thread N` goes to another, and a condition on "
            "the block finds the one");
    }
    return value_of_type(block.type, block.elements.at(flat));
}

KernelNumber only_number_in(const core::Array& array, const core::Memories& memories) {
    const core::Memory* memory = array.element.is_known() ? memories.holding(array) : nullptr;
    const auto bytes = memory != nullptr ? core::load_bytes(*memory, array.data, array.element.size) : std::nullopt;
    if (!bytes)
        throw unreadable_value(fmt::format("the {} at {:#x} cannot be read", array.element.name, array.data.value));
    return {array.element, *bytes};
}

std::string literal_for(const KernelNumber& number) {
    const auto& [type, bytes] = number;
    if (type.kind == NumberKind::boolean) return bytes.front() != 0 ? "true" : "false";
    if (type.kind == NumberKind::complex) return "";
    if (type.kind != NumberKind::floating)
        return fmt::format("({}{})", core::element_text(type, bytes.data()),
                           type.kind == NumberKind::unsigned_integer && type.size == 8 ? "UL" : "L");
    const auto value = static_cast<double>(core::element_value(type, bytes.data()));
    const std::string digits = std::isnan(value)   ? "(0.0/0.0)"
                               : std::isinf(value) ? fmt::format("({}1.0/0.0)", value < 0 ? "-" : "")
                                                   : fmt::format("{:.17e}", value);
    return fmt::format("(({}){})", type.size == sizeof(double) ? "double" : "float", digits);
}

Value shown(std::string expression, const KernelValue& value, const core::Memories& memories, std::size_t most_shown) {
    Value result{std::move(expression), ""};
    if (const auto* number = std::get_if<KernelNumber>(&value)) {
        result.text = text_of_number(*number);
    } else if (const auto* pointer = std::get_if<KernelPointer>(&value)) {
        result.text = text_of_pointer(*pointer, memories);
    } else if (const auto* tuple = std::get_if<KernelTuple>(&value)) {
        result.text = fmt::format("({}{})", core::join(tuple->items, ", "), tuple->items.size() == 1 ? "," : "");
    } else if (const auto* block = std::get_if<TritonBlock>(&value)) {
        result.text = fmt::format("{}; this thread holds {}: {}", block->heading(), block->elements.size(),
                                  held_elements(*block, most_shown));
        result.debuggers_text = held_elements(*block, block->elements.size());
    } else if (const auto* array = std::get_if<core::Array>(&value)) {
        result.text = core::describe(*array, memories);
        result.slice = *array;
    } else {
        result.text = std::get<KernelText>(value).text;
    }
    return result;
}

}  // namespace pycudadbg::gdb
