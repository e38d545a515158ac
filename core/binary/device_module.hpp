#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/util/files.hpp"

namespace pycudadbg::core {

class CubinImage;

struct SourceLine {
    Path file;
    int line = 0;
    bool starts_function = false;  // Then what is meant is the start of that function's body.

    auto operator<=>(const SourceLine&) const = default;  // NOLINT(*-bool-conversion): of the bool member
};

// One compiled file of device code: its kernels, and the lines that each can come to. Of PTX, and where functions are
// called through pointers, any kernel is taken to come to any line that is not in another kernel.
class DeviceModule {
public:
    using Kernels = std::set<std::string>;  // Their symbols.

    // A cubin or PTX.
    explicit DeviceModule(std::string image);

    [[nodiscard]] Kernels kernels() const;
    [[nodiscard]] bool has_kernel(const std::string& symbol) const { return kernels_.contains(symbol); }
    [[nodiscard]] bool has_source(const Path& tail) const;
    [[nodiscard]] std::set<Path> sources_of(const std::string& kernel) const;  // Not those of what it calls.
    [[nodiscard]] std::string spelling_of(const Path& source) const;           // As cuda-gdb has it.
    [[nodiscard]] std::optional<SourceLine> definition_of(const std::string& symbol) const;
    [[nodiscard]] bool has_function_pointers() const { return !pointed_to_.empty(); }

    // In each source that ends in `tail`, the first line from this one on that has code. See lines_meant_by.
    [[nodiscard]] std::vector<SourceLine> find_line(const Path& tail, int line) const;
    // The name may lack its outer scopes. It finds inlined functions too, if there is debug info.
    [[nodiscard]] std::vector<SourceLine> find_function(std::string_view name) const;

    [[nodiscard]] Kernels kernels_reaching(const SourceLine& place) const;
    // These two go by symbols alone.
    [[nodiscard]] Kernels kernels_calling(std::string_view function) const;
    [[nodiscard]] Kernels kernels_using(const std::string& variable) const;

    // Those of its kernels and variables.
    [[nodiscard]] const std::set<std::string>& symbols() const { return symbols_; }

private:
    using Section = std::size_t;  // It has one function, or in optimised code a kernel and all that this calls.
    using Sections = std::set<Section>;

    void read_ptx(std::string_view text);
    void read_symbols(const CubinImage& cubin);
    void read_debug_info(const CubinImage& cubin);
    [[nodiscard]] Kernels kernels_reaching(Sections sections) const;

    std::map<std::string, Section> kernels_;
    std::set<std::string> symbols_;
    std::multimap<std::string, Section> functions_;  // By symbol.
    std::map<std::string, Sections> users_;          // By a variable's symbol.
    std::map<Section, Sections> callers_;
    Sections pointed_to_;
    std::map<Path, std::map<int, Sections>> lines_;
    std::map<Path, std::string> spellings_;
    std::multimap<std::string, SourceLine> definitions_;  // By symbol.
};

// Whether a breakpoint on `name` means the function that has this symbol.
bool names_function(std::string_view name, std::string_view symbol);

}  // namespace pycudadbg::core
