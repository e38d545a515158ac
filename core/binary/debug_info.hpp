#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "core/binary/elf_file.hpp"

struct Dwarf;

namespace pycudadbg::core {

// The little of a file's DWARF that is needed to decide whether a debugger should read the rest.
class DebugInfo {
public:
    explicit DebugInfo(std::shared_ptr<const ElfFile> file) : file_(std::move(file)) {}

    [[nodiscard]] const ElfFile& file() const { return *file_; }

    struct Unit {
        Path source;
        bool is_optimized = false;
    };
    [[nodiscard]] std::vector<Unit> units() const;

    // Every source and header in the line tables.
    [[nodiscard]] const std::vector<Path>& sources() const;

    // Quick when the answer is no, as it is for nearly every library.
    [[nodiscard]] bool has_source(const Path& tail) const;

    // Whether its sources are still where it was compiled from.
    [[nodiscard]] bool was_built_here() const;

    struct Place {
        std::string inlined_function;  // Empty for the function that the rest are inlined into.
        Path file;
        int line = 0;
    };
    // Where the code at this address came from, innermost first. The address has no load bias.
    [[nodiscard]] std::vector<Place> places_at(std::uint64_t address) const;

    // The line that declares the function at this address, which has no load bias.
    [[nodiscard]] std::optional<int> function_line(std::uint64_t address) const;

    // For each function in a wanted source, where its prologue ends. The addresses have no load bias.
    [[nodiscard]] std::vector<std::uint64_t> function_bodies(const std::function<bool(const Path&)>& is_wanted) const;

private:
    [[nodiscard]] Dwarf* dwarf() const;

    std::shared_ptr<const ElfFile> file_;
    mutable std::shared_ptr<Dwarf> dwarf_;
    mutable std::optional<std::vector<Path>> sources_;
    mutable std::optional<bool> built_here_;
};

// The files that were given to the compiler, without its own support code.
std::vector<Path> compiled_sources(const DebugInfo& debug_info);

bool is_support_code(const Path& source);

// "scale" for scale.cpp, and for tmpxft_00001234_00000000-6_scale.cudafe1.cpp, as which nvcc compiles scale.cu.
std::string stem_of_unit(const Path& unit);

}  // namespace pycudadbg::core
