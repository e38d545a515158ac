// A Python frame's variables, from memory alone.
#pragma once

#include <string_view>
#include <vector>

#include "core/python/object_reader.hpp"

namespace pycudadbg::core {

// The arguments come first. At the top level of a module they are its globals, but for those like __name__.
std::vector<NamedObject> read_variables(const ObjectReader& reader, Address frame, bool with_locals);

std::vector<NamedObject> read_globals(const ObjectReader& reader, Address frame);

// Local or global. Null if it has none.
Address variable_named(const ObjectReader& reader, Address frame, std::string_view name);

}  // namespace pycudadbg::core
