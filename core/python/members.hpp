// What `.name`, `[key]` and `len` give for a Python object, where memory alone can tell. Each gives nothing if that
// would take the program's code, and a null address if there is no such member.
#pragma once

#include <optional>
#include <string>
#include <variant>

#include "core/python/object_reader.hpp"

namespace pycudadbg::core {

using Key = std::variant<std::int64_t, std::string>;

std::optional<Address> attribute_of(const ObjectReader& reader, Address object, std::string_view name);
std::optional<Address> item_of(const ObjectReader& reader, Address container, const Key& key);
std::optional<std::int64_t> length_of(const ObjectReader& reader, Address container);

// Those that it holds itself.
std::vector<std::string> attribute_names(const ObjectReader& reader, Address object);

// Nothing unless it is a plain int or str.
std::optional<Key> as_key(const ObjectReader& reader, Address object);

}  // namespace pycudadbg::core
