#include "core/python/arrays.hpp"

#include <fmt/core.h>

#include "core/array/torch_tensor.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

using ObjectKind = ObjectReader::Kind;

// Null unless it has one, and that can be read.
Address object_of(const ObjectReader* reader, const StridedTensor& tensor) {
    const bool has_one = reader != nullptr && reader->kind_of(tensor.python_object) == ObjectKind::tensor;
    return has_one ? tensor.python_object : Address{};
}

// The part that a wrapper has in this process.
std::optional<Whole> as_wrapper(const ObjectReader& reader, Address object, const Array& declared) {
    if (reader.is_instance(object, "DTensor"))
        return Whole{fmt::format("local shard of DTensor(shape=[{}])", join(declared.shape, ", ")), "_local_tensor"};
    // With lengths, its rows have gaps between them.
    if (reader.is_instance(object, "NestedTensor") &&
        reader.kind_of(reader.attribute(object, "_lengths")) == ObjectKind::none)
        return Whole{"values() of a jagged NestedTensor", "_values"};
    return std::nullopt;
}

std::optional<Array> own_elements(const ObjectReader* reader, const StridedTensor& tensor) {
    if (tensor.is_dispatched_to_python) return std::nullopt;
    // A lazy module's parameter is an empty tensor until its first call.
    const Address object = object_of(reader, tensor);
    if (object && reader->class_attribute(object, "materialize") && tensor.array.count() == 0) return std::nullopt;
    return tensor.array;
}

}  // namespace

std::optional<Array> numpy_elements(const ObjectReader& reader, Address object) {
    struct Fields {
        Address data;
        std::uint32_t dimensions = 0;
        Address shape, strides, base, descriptor;
    };
    struct DescriptorFields {
        Address scalar_type;
        char kind = 0, letter = 0, byte_order = 0;
    };
    const Memory& memory = reader.memory();
    const auto fields = load<Fields>(memory, reader.body(object));
    if (!fields || fields->dimensions > Array::most_dimensions) return std::nullopt;
    const auto descriptor = load<DescriptorFields>(memory, reader.body(fields->descriptor));
    const auto type = reader.type_of(object);
    if (!descriptor || !type) return std::nullopt;

    const std::string scalar = reader.type_name(descriptor->scalar_type);
    Array array{.kind = type->is_subclass ? type->name : "array",  // A subclass may add a meaning, such as a unit.
                .element = element_type_named(scalar.substr(scalar.rfind('.') + 1)),
                .shape = load_all<std::int64_t>(memory, fields->shape, fields->dimensions),
                .strides = load_all<std::int64_t>(memory, fields->strides, fields->dimensions),
                .data = fields->data,
                .encoding = {.is_big_endian = descriptor->byte_order == '>'}};
    if (array.shape.size() != fields->dimensions || !array.is_plausible()) return std::nullopt;
    if (type->is_subclass && reader.kind_of(reader.attribute(object, "_mask")) == ObjectKind::ndarray)
        array.why_withheld = "it has a mask";
    return array;
}

// Before PyTorch 2.10 a flag comes first.
Address tensor_implementation(const ObjectReader& reader, Address tensor) {
    const Address first = pointer_at(reader.memory(), reader.body(tensor));
    const bool is_pointer = !tensor_class(reader.memory(), first).empty();
    return is_pointer ? first : pointer_at(reader.memory(), reader.body(tensor) + word_size);
}

std::optional<Array> tensor_elements(const ObjectReader* reader, const Memory& memory, Address implementation) {
    const auto tensor = read_tensor(memory, implementation);
    if (!tensor) return std::nullopt;
    const Address object = object_of(reader, *tensor);
    auto whole = object ? as_wrapper(*reader, object, tensor->array) : std::nullopt;
    if (!whole) return own_elements(reader, *tensor);

    const Address inner = reader->attribute(object, whole->attribute);
    if (reader->kind_of(inner) != ObjectKind::tensor) return std::nullopt;
    const auto wrapped = read_tensor(memory, tensor_implementation(*reader, inner));
    const Encoding& outer = tensor->array.encoding;
    auto part = wrapped && !outer.is_conjugated && !outer.is_negated ? own_elements(reader, *wrapped) : std::nullopt;
    if (part) part->whole = std::move(whole);
    return part;
}

std::optional<std::string> describe_tensor(const ObjectReader* reader, const Memories& memories,
                                           Address implementation) {
    if (const auto array = tensor_elements(reader, memories.host, implementation)) return describe(*array, memories);
    std::string name = tensor_class(memories.host, implementation);
    if (name.empty()) return std::nullopt;
    if (name == "c10::UndefinedTensorImpl") return "tensor(undefined)";
    if (const auto tensor = read_tensor(memories.host, implementation)) {
        const Address object = object_of(reader, *tensor);
        name = object ? reader->type_of(object)->name : "a subclass in Python";
    }
    return fmt::format("tensor(<{}>)", name);
}

}  // namespace pycudadbg::core
