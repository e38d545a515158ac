// Spells an expression of Python's in C, for a debugger that is in a kernel which was written in Python.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pycudadbg::core {

// What its names mean. Each is given C, and gives C. As it stands, they mean what they do to the debugger.
class KernelNames {
public:
    struct Index {
        std::string start;                  // In a slice, either may be empty.
        std::optional<std::string> stop{};  // Nothing unless it is a slice.
    };

    KernelNames() = default;
    KernelNames(const KernelNames&) = delete;
    KernelNames& operator=(const KernelNames&) = delete;
    virtual ~KernelNames() = default;

    virtual std::string variable(std::string_view name) { return std::string(name); }
    virtual std::string attribute(const std::string& owner, std::string_view name);
    virtual std::string subscript(const std::string& owner, const std::vector<Index>& indices);
    virtual std::string counted(const std::string& pointer, const std::string& count) { return pointer + '@' + count; }
};

// What // and % do with a negative number. Triton does as C.
enum class Rounding { down, towards_zero };

// Nothing if it is not Python, so that it may be in the debugger's own syntax. Throws RequestError.
std::optional<std::string> python_expression_in_c(std::string_view expression, Rounding rounding, KernelNames& names);

}  // namespace pycudadbg::core
