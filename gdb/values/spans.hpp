// Runs of elements that a C++ expression names: `pointer@count`, an array, a std::vector.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/array/array.hpp"
#include "gdb/mi/client.hpp"

namespace pycudadbg::gdb {

struct Span {
    std::string first;  // An expression for its first element.
    std::vector<std::int64_t> shape;
};

// Where a span is. An array of a type that is not known has that type's name.
struct PlacedSpan {
    core::Array array;
    std::string gpu_space;  // Empty on the host.
};

// Each works in the frame that the debugger has selected, and gives nothing if the expression is not one.
std::optional<Span> counted_span(MiClient& debugger, std::string_view expression);
std::optional<Span> container_span(MiClient& debugger, std::string_view expression);

// Nothing if it has no address.
std::optional<PlacedSpan> place(MiClient& debugger, core::ProcessId pid, const Span& span, bool is_in_kernel);

// With its typedefs resolved, and without the body of a class.
std::string type_of(MiClient& debugger, std::string_view expression);

// "c10::Half" for "const struct c10::Half &".
std::string without_qualifiers(std::string_view type);

}  // namespace pycudadbg::gdb
