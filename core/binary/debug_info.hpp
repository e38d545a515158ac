#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "core/binary/elf_file.hpp"
#include "core/util/ids.hpp"

struct Dwarf;

namespace pycudadbg::core {

class SourceFinder;

// The little of a file's DWARF that is needed to decide whether a debugger should read the rest. Addresses have no load
// bias. A source is named by where it is now, if that is known, and else as the compiler recorded it.
class DebugInfo {
public:
    // `file` is the library, or its debug file.
    DebugInfo(std::shared_ptr<const ElfFile> file, Path library, std::shared_ptr<SourceFinder> finder)
        : file_(std::move(file)), library_(std::move(library)), finder_(std::move(finder)) {}
    explicit DebugInfo(const std::shared_ptr<const ElfFile>& file) : DebugInfo(file, file->path(), nullptr) {}

    [[nodiscard]] const ElfFile& file() const { return *file_; }
    // Null if it cannot be read.
    [[nodiscard]] Dwarf* dwarf() const;

    enum class Quality { full, optimized, lines_only, unreadable };
    struct Unit {
        Path source;
        std::string object_name;  // As the symbol table has it.
        Quality quality = Quality::full;
        Path split_file{};  // The .dwo or .dwp file that has the rest of it, or should have.
    };
    [[nodiscard]] std::vector<Unit> units() const;

    // The code that the units describe, in order.
    [[nodiscard]] std::vector<AddressRange> extents() const;

    // The file into which dwz has moved what several libraries have in common.
    struct Supplement {
        Path path;
        std::shared_ptr<const ElfFile> file;  // Null if it is missing, or from another build.
    };
    [[nodiscard]] const std::optional<Supplement>& supplement() const;

    // A source or header in the line tables.
    struct Source {
        Path path;
        Path recorded;  // As a debugger knows it.
    };
    [[nodiscard]] std::vector<Path> sources() const;

    // Quick when there is none, as for nearly every library.
    [[nodiscard]] std::vector<Source> sources_ending_in(const Path& tail) const;
    [[nodiscard]] bool has_source(const Path& tail) const { return !sources_ending_in(tail).empty(); }

    // The source of the code at this address that a debugger calls `name`. Empty if it is not certain.
    [[nodiscard]] const Path& source_named(const Path& name, std::uint64_t address) const;

    // This line of such a source if it has code, or the next that has, to which a breakpoint would move.
    [[nodiscard]] std::optional<int> first_line_from(const Path& tail, int line) const;

    // Whether its sources are still where it was compiled from.
    [[nodiscard]] bool was_built_here() const;

    struct Place {
        std::string inlined_function;  // Empty for the function that the rest are inlined into.
        Path file;
        int line = 0;
    };
    // Where the code at this address came from, innermost first.
    [[nodiscard]] std::vector<Place> places_at(std::uint64_t address) const;

    // The line that declares the function at this address.
    [[nodiscard]] std::optional<int> function_line(std::uint64_t address) const;

    // For each function in a wanted source, where its prologue ends.
    [[nodiscard]] std::vector<std::uint64_t> function_bodies(const std::function<bool(const Path&)>& is_wanted) const;

private:
    using UnitOffset = std::uint64_t;
    using Recorded = std::map<std::string, UnitOffset>;  // Each path, with a unit that has it.

    [[nodiscard]] const std::map<std::string, Recorded>& recorded_by_name() const;
    [[nodiscard]] const Path& located(const Path& recorded, UnitOffset unit) const;

    std::shared_ptr<const ElfFile> file_;
    Path library_;
    std::shared_ptr<SourceFinder> finder_;

    // Each is worked out when it is first needed.
    mutable std::optional<std::optional<Supplement>> supplement_;
    mutable std::shared_ptr<Dwarf> supplement_dwarf_;
    mutable std::optional<std::shared_ptr<Dwarf>> dwarf_;
    mutable std::map<std::string, bool> mentions_;
    mutable std::optional<std::map<std::string, Recorded>> recorded_;
    mutable std::map<std::string, Path> located_;
    mutable std::map<std::pair<std::uint64_t, std::string>, Path> named_sources_;
    mutable std::optional<bool> built_here_;
};

// Where the system keeps the debug file with this build id.
Path system_debug_file(std::string_view build_id);

// The files that were given to the compiler, without its own support code.
std::vector<Path> compiled_sources(const DebugInfo& debug_info);

// "scale" for scale.cpp, and for tmpxft_00001234_00000000-6_scale.cudafe1.cpp, as which nvcc compiles scale.cu.
std::string stem_of_unit(const Path& unit);

}  // namespace pycudadbg::core
