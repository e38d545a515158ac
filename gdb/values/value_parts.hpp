// The parts of a value, for a front end that shows values as a tree.
#pragma once

#include <cstdint>
#include <vector>

#include "core/python/expressions.hpp"
#include "gdb/api/requests.hpp"
#include "gdb/values/native_values.hpp"

namespace pycudadbg::gdb {

// Both work in the frame that the value came from, and run no code in the program.
Value python_value(const std::string& expression, const core::Found& found, const Readers& readers);

PartCount count_parts(const Value& value, NativeValues& native, const Readers& readers);
std::vector<Value> parts_of(const Value& value, std::int64_t first, std::int64_t count, NativeValues& native,
                            const Readers& readers);

Value python_value(std::string name, std::string path, core::Address object, const Readers& readers);

}  // namespace pycudadbg::gdb
