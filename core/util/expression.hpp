// What can be told of a C or C++ expression from its tokens alone.
#pragma once

#include <string_view>
#include <vector>

namespace pycudadbg::core {

// Each is a quoted text, a qualified name, a number, an operator or a space. Together they are the expression.
std::vector<std::string_view> tokens_of(std::string_view expression);

bool is_name(std::string_view token);

// Whether evaluating it twice is sure to be the same as once.
bool is_repeatable(std::string_view expression);

// Those before its last =, or all if it has ++ or --.
std::vector<std::string_view> tokens_that_may_be_assigned(std::string_view expression);

bool may_follow_pointer(std::string_view expression);

}  // namespace pycudadbg::core
