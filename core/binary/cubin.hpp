#pragma once

#include "core/binary/debug_info.hpp"

namespace pycudadbg::core {

inline constexpr unsigned kernel_mark = 0x10;  // In a symbol's st_other.

// A GPU's ELF file, as the driver has relocated it.
class Cubin {
public:
    explicit Cubin(std::string image);

    // Symbols. Empty if there is none.
    [[nodiscard]] std::string function_at(std::uint64_t pc) const;
    [[nodiscard]] std::string kernel_at(std::uint64_t pc) const;

    // The machine code of a kernel and of the functions that were compiled into it, or that of a function by itself.
    struct Code {
        std::uint64_t start = 0;
        std::string_view bytes;
    };
    [[nodiscard]] Code code_around(std::uint64_t pc) const;

    // Innermost first. There is always one, if only with no file.
    [[nodiscard]] std::vector<DebugInfo::Place> places_at(std::uint64_t pc) const;

private:
    std::shared_ptr<const ElfFile> file_;
};

}  // namespace pycudadbg::core
