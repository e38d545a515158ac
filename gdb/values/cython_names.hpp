// The names that the user wrote in a Cython function, for the C that was made of them.
#pragma once

#include <optional>
#include <string>

#include "core/python/expressions.hpp"
#include "gdb/mi/client.hpp"
#include "gdb/values/handles.hpp"

namespace pycudadbg::gdb {

inline constexpr std::string_view cython_closure =
    "__pyx_cur_scope";  // A generator's or a closure's variables are in it.

// Nothing for one of Cython's own temporaries.
std::optional<std::string> name_in_cython(std::string_view name_in_c);

// The rest work in the frame that the debugger has selected, and throw core::RequestError.

// A Python number stands for its value there. Any other object would be taken for its address, and is refused.
std::string cython_expression_in_c(MiClient& debugger, std::string_view expression, const Readers& readers);

// Nothing unless it is of Python objects, and memory alone can answer it.
std::optional<core::Found> cython_object(MiClient& debugger, std::string_view expression, const Readers& readers);

}  // namespace pycudadbg::gdb
