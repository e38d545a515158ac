#include "core/binary/unit_quality.hpp"

#include <algorithm>

#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

using Quality = DebugInfo::Quality;

// GCC records its options unless it is told not to, and they always name the processor.
std::optional<Quality> quality_by_options(std::string_view producer) {
    bool is_optimized = false;
    bool is_minimal = false;
    for (const std::string_view word : split(producer, ' ')) {
        if (word.starts_with("-O")) is_optimized = word != "-O0";
        if (word == "-g1" || word == "-ggdb1") is_minimal = true;
        if (word == "-g" || word == "-g2" || word == "-g3" || word == "-ggdb" || word == "-ggdb3") is_minimal = false;
    }
    if (is_optimized) return Quality::optimized;
    if (!producer.starts_with("GNU ") || !contains(producer, " -m")) return std::nullopt;
    return is_minimal ? Quality::lines_only : Quality::full;
}

// Code that is not optimised keeps a variable in its frame, at one place.
bool has_place_in_frame(Dwarf_Attribute& location) {
    Dwarf_Block expression{};
    if (dwarf_formblock(&location, &expression) != 0 || expression.length == 0) return false;
    const unsigned char first = *expression.data;
    return first == DW_OP_fbreg || first == DW_OP_breg6 || first == DW_OP_breg7;
}

bool is_static(Dwarf_Attribute& location) {
    Dwarf_Block expression{};
    if (dwarf_formblock(&location, &expression) != 0 || expression.length == 0) return false;
    const unsigned char first = *expression.data;
    return first == DW_OP_addr || first == DW_OP_addrx || first == DW_OP_GNU_addr_index || first == DW_OP_const8u;
}

Quality quality_by_entries(Dwarf_Die& unit, bool is_clang) {
    constexpr int enough_variables = 200;
    int in_frame = 0;
    int elsewhere = 0;
    bool has_frames = false;
    bool describes_all_calls = false;
    for_each_entry_under(unit, [&](Dwarf_Die& entry) {
        const int tag = dwarf_tag(&entry);
        Dwarf_Attribute location;
        if (tag == DW_TAG_subprogram) {
            has_frames = has_frames || dwarf_hasattr(&entry, DW_AT_frame_base) != 0;
            describes_all_calls = describes_all_calls || dwarf_hasattr(&entry, DW_AT_call_all_calls) != 0 ||
                                  dwarf_hasattr(&entry, DW_AT_GNU_all_call_sites) != 0;
        } else if (tag == DW_TAG_formal_parameter && dwarf_hasattr(&entry, DW_AT_const_value) != 0) {
            ++elsewhere;
        } else if ((tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) &&
                   dwarf_attr(&entry, DW_AT_location, &location) != nullptr && !is_static(location)) {
            ++(has_place_in_frame(location) ? in_frame : elsewhere);
        }
        return in_frame + elsewhere < enough_variables;
    });
    // clang describes every call of a function only when it optimises.
    if ((is_clang && describes_all_calls) || elsewhere > in_frame) return Quality::optimized;
    const bool has_code = dwarf_hasattr(&unit, DW_AT_high_pc) != 0 || dwarf_hasattr(&unit, DW_AT_ranges) != 0;
    return has_code && !has_frames ? Quality::lines_only : Quality::full;
}

}  // namespace

Quality quality_of(Dwarf_Die& unit) {
    if (dwarf_srclang(&unit) == DW_LANG_Mips_Assembler) return Quality::full;  // Every assembler says that it is.
    const std::string_view producer = text_of(unit, DW_AT_producer);
    const auto recorded = quality_by_options(producer);
    return recorded ? *recorded : quality_by_entries(unit, contains(producer, "clang"));
}

}  // namespace pycudadbg::core
