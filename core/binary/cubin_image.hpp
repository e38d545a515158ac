#pragma once

#include <elf.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace pycudadbg::core {

// A GPU's ELF file as the compiler wrote it. Each function has a section of its own, and starts at 0. What is damaged
// is left out.
class CubinImage {
public:
    struct Symbol {
        std::string name;
        std::size_t section = 0;  // 0 if the driver supplies it.
        std::uint64_t offset = 0;
        std::uint64_t size = 0;
        bool is_function = false;
        bool is_kernel = false;
    };

    struct Relocation {
        enum class Kind { other, address, address_low_half, address_high_half, call };

        Kind kind{};
        std::size_t section = 0;  // The one that it changes.
        std::uint64_t place = 0;  // Where in the image its value goes.
        std::size_t symbol = 0;
        std::uint64_t addend = 0;
    };

    explicit CubinImage(std::string bytes);

    [[nodiscard]] const std::vector<Symbol>& symbols() const { return symbols_; }
    [[nodiscard]] const std::vector<Relocation>& relocations() const { return relocations_; }
    [[nodiscard]] std::string_view section_name(std::size_t section) const;
    [[nodiscard]] bool has_section_starting(std::string_view prefix) const;
    // A function's code, or a variable's first value. Empty for one that starts as zeros.
    [[nodiscard]] std::string_view bytes_of_symbol(const Symbol& symbol) const;

    // The image with its debug info relocated, so that the high half of each address is its section's number.
    [[nodiscard]] std::string with_debug_info_placed() const;
    [[nodiscard]] std::string without(const std::function<bool(const Relocation&)>& is_dropped) const;

private:
    [[nodiscard]] std::string_view content_of(std::size_t section) const;
    [[nodiscard]] std::string_view string_at(std::size_t section, std::uint64_t offset) const;
    void read_symbols(const Elf64_Shdr& table, std::string_view entries);
    void for_each_relocation(std::size_t table,
                             const std::function<void(const Relocation&, std::string_view entry)>& visit) const;

    std::string bytes_;
    Elf64_Ehdr header_{};
    std::vector<Elf64_Shdr> sections_;
    std::vector<Symbol> symbols_;
    std::vector<Relocation> relocations_;
};

}  // namespace pycudadbg::core
