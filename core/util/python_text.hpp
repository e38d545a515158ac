// Where statements and strings are in Python's source text. Lines count from 1.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/util/files.hpp"

namespace pycudadbg::core {

struct LineRange {
    int first = 0;
    int last = -1;

    [[nodiscard]] bool contains(int line) const { return first <= line && line <= last; }
    bool operator==(const LineRange&) const = default;
};

// For a compound statement, its header.
struct PythonStatement {
    LineRange lines;
    std::vector<LineRange> long_strings{};  // Each from its opening quote to its closing one, on a later line.
};

std::vector<PythonStatement> python_statements(std::span<const std::string> lines);

// The long strings that hold C++ or CUDA, by their look.
std::vector<LineRange> code_strings(std::span<const std::string> lines);

// The one of those that has all of this line. Empty if there is none, or the file is not Python.
LineRange code_string_around(const Path& file, int line);

// The lines whose compiled code a breakpoint there may take. In Python it must not move on to another kernel.
LineRange lines_meant_by(const Path& file, int line);

// Of the function that starts on this line, with its decorators or without. Not its docstring. 0 if there is none.
int first_statement_in_function(const Path& file, int line);

// Those of the function that has this line.
std::string decorators_around(const Path& file, int line);

}  // namespace pycudadbg::core
