#pragma once

#include <map>
#include <optional>
#include <span>

#include "core/stack/stack.hpp"

namespace pycudadbg::core {

// The Triton kernels that a program has launched, for a stop in optimised code, which has lines but no variables.
class TritonKernels {
public:
    struct Argument {
        std::string name;
        std::string type;   // With a * for a pointer. Empty for a constexpr.
        std::string value;  // Of a constexpr. Otherwise, its position in the launch.

        bool operator==(const Argument&) const = default;
    };
    struct Signature {
        std::vector<Argument> arguments;
        bool has_block_a_program = true;
    };

    // The fields of `describe` in runtime/agent/jit/triton_launches.py.
    void add(std::span<const std::string> fields);

    [[nodiscard]] bool has(const std::string& name) const { return kernels_.contains(name); }

    // Empty unless all that have this name are in one.
    [[nodiscard]] Path file_of(const std::string& name) const;

    // What is true of every form of that kernel that may have this machine code.
    [[nodiscard]] Signature signature_of(const std::string& name, std::string_view code) const;

    // Triton's cache gives the same code to a copy of a file, with the lines of whichever was compiled first.
    void correct_paths(std::span<Frame> kernel) const;

private:
    struct Kernel {
        Path cubin;
        Path recorded_file;
        Path file;
        Signature signature;
    };

    std::multimap<std::string, Kernel> kernels_;
};

}  // namespace pycudadbg::core
