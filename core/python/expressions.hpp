// The Python expressions that memory alone can answer: a variable, with any attributes and subscripts, `len` of that,
// and the shape, type and parts of a tensor or an array.
#pragma once

#include <functional>
#include <variant>

#include "core/python/object_reader.hpp"

namespace pycudadbg::core {

// One of the program's objects, a part of one of its arrays, or the text of a value that it does not hold.
using Found = std::variant<Address, Array, std::string>;

// Null for a name that has no value.
using VariableFinder = std::function<Address(std::string_view name)>;

// Throws RequestError, with the code `python.not-running` if it would take the program's code.
Found evaluate_in_memory(std::string_view expression, const VariableFinder& find_variable, const ObjectReader& reader,
                         const Memories& memories);

}  // namespace pycudadbg::core
