#pragma once

#include <string>

#include "core/python/object_reader.hpp"

namespace pycudadbg::core {

// As repr() would show it, as far as memory alone can tell. What is too long, too deep or cyclic is cut to "...".
std::string describe_object(const ObjectReader& reader, const Memories& memories, Address object);

}  // namespace pycudadbg::core
