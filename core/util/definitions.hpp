// Where functions are in source text, by its indentation. Lines count from 1.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace pycudadbg::core {

struct Definition {
    std::string name;
    int first_line = 0;
    int last_line = 0;
};

// The functions and classes of Python or Cython, in order, so that an inner one comes after those around it.
std::vector<Definition> python_definitions(std::span<const std::string> lines);
std::optional<Definition> python_definition_around(std::span<const std::string> lines, int line);

// The line with the brace that ends the C or C++ function whose name or opening brace is on `first_line`.
int end_of_braced_function(std::span<const std::string> lines, int first_line);

}  // namespace pycudadbg::core
