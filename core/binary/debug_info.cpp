#include "core/binary/debug_info.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <set>
#include <span>

#include "core/binary/symbol_table.hpp"
#include "core/text.hpp"

namespace pycudadbg::core {
namespace {

std::vector<Dwarf_Die> compile_units(Dwarf* dwarf) {
    std::vector<Dwarf_Die> units;
    Dwarf_CU* unit = nullptr;
    for (Dwarf_Die die; dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
        units.push_back(die);
    }
    return units;
}

Path source_path(Dwarf_Die& unit, const char* name) {
    Dwarf_Attribute attribute;
    const char* folder = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
    return (Path(folder != nullptr ? folder : "") / name).lexically_normal();
}

Dwarf_Word number_of(Dwarf_Die& entry, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(&entry, name, &attribute), &value);
    return value;
}

// Innermost first.
std::vector<Dwarf_Die> inlined_calls_at(Dwarf_Die& unit, std::uint64_t address) {
    const auto scopes_from = [](auto find) {
        Dwarf_Die* found = nullptr;
        const int count = find(&found);
        std::vector<Dwarf_Die> scopes(found, found + std::max(count, 0));
        free(found);
        return scopes;
    };
    auto scopes = scopes_from([&](Dwarf_Die** found) { return dwarf_getscopes(&unit, address, found); });
    const auto is_no_call = [](Dwarf_Die& scope) { return dwarf_tag(&scope) != DW_TAG_inlined_subroutine; };
    if (std::ranges::all_of(scopes, is_no_call)) return {};
    // Past an inlined call those are the scopes of its definition, not of its caller.
    scopes = scopes_from([&](Dwarf_Die** found) { return dwarf_getscopes_die(scopes.data(), found); });
    std::erase_if(scopes, is_no_call);
    return scopes;
}

// clang describes every call of a function only when it optimises.
bool describes_all_calls(Dwarf_Die& unit) {
    const auto visit = [](Dwarf_Die* function, void* /*context*/) -> int {
        const bool does = dwarf_hasattr(function, DW_AT_call_all_calls) != 0 ||
                          dwarf_hasattr(function, DW_AT_GNU_all_call_sites) != 0;
        return does ? DWARF_CB_ABORT : DWARF_CB_OK;
    };
    return dwarf_getfuncs(&unit, visit, nullptr, 0) > 0;
}

bool is_optimized(Dwarf_Die& unit) {
    Dwarf_Attribute attribute;
    const char* recorded = dwarf_formstring(dwarf_attr(&unit, DW_AT_producer, &attribute));
    const std::string_view producer = recorded != nullptr ? recorded : "";
    if (const auto last = producer.rfind(" -O"); last != std::string_view::npos)
        return split_word(producer.substr(last)).first != "-O0";
    return contains(producer, "clang") && describes_all_calls(unit);
}

Dwarf_Addr address_of(Dwarf_Line* row) {
    Dwarf_Addr address = 0;
    dwarf_lineaddr(row, &address);
    return address;
}

std::pair<int, int> position_of(Dwarf_Line* row) {
    std::pair<int, int> position;
    dwarf_lineno(row, &position.first);
    dwarf_linecol(row, &position.second);
    return position;
}

// At the row that the compiler marks, or else at the function's second. The stack protector's row comes before
// that, with the same line and column as the first.
Dwarf_Addr end_of_prologue(Dwarf_Lines* rows, std::size_t first, std::size_t count, Dwarf_Addr function_end) {
    constexpr std::size_t longest_prologue = 4;
    std::vector<Dwarf_Line*> start;
    for (std::size_t i = first; i < std::min(count, first + longest_prologue); ++i) {
        Dwarf_Line* row = dwarf_onesrcline(rows, i);
        bool is_marked = false;
        if (address_of(row) >= function_end) break;
        if (dwarf_lineprologueend(row, &is_marked) == 0 && is_marked) return address_of(row);
        start.push_back(row);
    }
    const auto opening = position_of(start.front());
    const bool is_protected =
        start.size() > 2 && opening.second != 0 && position_of(start[1]) == opening && position_of(start[2]) != opening;
    return address_of(start[std::min<std::size_t>(is_protected ? 2 : 1, start.size() - 1)]);
}

}  // namespace

Dwarf* DebugInfo::dwarf() const {
    if (!dwarf_) dwarf_.reset(dwarf_begin_elf(file_->handle(), DWARF_C_READ, nullptr), dwarf_end);
    return dwarf_.get();
}

std::vector<DebugInfo::Unit> DebugInfo::units() const {
    std::vector<Unit> found;
    for (Dwarf_Die& unit : compile_units(dwarf())) {
        if (const char* name = dwarf_diename(&unit)) found.push_back({source_path(unit, name), is_optimized(unit)});
    }
    return found;
}

const std::vector<Path>& DebugInfo::sources() const {
    if (sources_) return *sources_;
    std::set<std::string> names;
    for (Dwarf_Die& unit : compile_units(dwarf())) {
        Dwarf_Files* files = nullptr;
        std::size_t count = 0;
        if (dwarf_getsrcfiles(&unit, &files, &count) != 0) continue;
        for (std::size_t i = 0; i < count; ++i) {
            if (const char* name = dwarf_filesrc(files, i, nullptr, nullptr)) names.insert(source_path(unit, name));
        }
    }
    return sources_.emplace(names.begin(), names.end());
}

bool DebugInfo::has_source(const Path& tail) const {
    const std::string name = tail.filename();
    const auto is_named_in = [&](std::string_view section) {
        const auto bytes = file_->section(section).bytes;
        return !bytes.empty() && memmem(bytes.data(), bytes.size(), name.c_str(), name.size() + 1) != nullptr;
    };
    if (!is_named_in(".debug_line_str") && !is_named_in(".debug_line")) return false;
    return std::ranges::any_of(sources(), [&](const Path& source) { return has_tail(source, tail); });
}

bool DebugInfo::was_built_here() const {
    if (!built_here_) {
        auto units = compile_units(dwarf());
        built_here_ = std::ranges::any_of(units, [](Dwarf_Die& unit) {
            const char* name = dwarf_diename(&unit);
            if (name == nullptr) return false;
            const Path source = source_path(unit, name);
            return source.is_absolute() && is_file(source);
        });
    }
    return *built_here_;
}

std::optional<int> DebugInfo::function_line(std::uint64_t address) const {
    for (Dwarf_Die& unit : compile_units(dwarf())) {
        if (dwarf_haspc(&unit, address) != 1) continue;
        struct Search {
            std::uint64_t address = 0;
            std::optional<int> line;
        } search{address, std::nullopt};
        const auto visit = [](Dwarf_Die* function, void* context) -> int {
            auto& state = *static_cast<Search*>(context);
            int line = 0;
            if (dwarf_haspc(function, state.address) != 1 || dwarf_decl_line(function, &line) != 0) return DWARF_CB_OK;
            state.line = line;
            return DWARF_CB_ABORT;
        };
        dwarf_getfuncs(&unit, visit, &search, 0);
        return search.line;
    }
    return std::nullopt;
}

std::vector<DebugInfo::Place> DebugInfo::places_at(std::uint64_t address) const {
    auto units = compile_units(dwarf());
    const auto unit = std::ranges::find_if(units, [&](Dwarf_Die& each) { return dwarf_haspc(&each, address) == 1; });
    Dwarf_Line* line = unit == units.end() ? nullptr : dwarf_getsrc_die(&*unit, address);
    const char* file = dwarf_linesrc(line, nullptr, nullptr);
    Dwarf_Files* files = nullptr;
    if (file == nullptr || dwarf_getsrcfiles(&*unit, &files, nullptr) != 0) return {};

    std::vector<Place> places = {{"", source_path(*unit, file)}};
    dwarf_lineno(line, &places.back().line);
    for (Dwarf_Die& call : inlined_calls_at(*unit, address)) {
        const char* name = dwarf_diename(&call);
        const char* caller = dwarf_filesrc(files, number_of(call, DW_AT_call_file), nullptr, nullptr);
        places.back().inlined_function = name != nullptr ? name : "";
        places.push_back({"", caller != nullptr ? source_path(*unit, caller) : "",
                          static_cast<int>(number_of(call, DW_AT_call_line))});
    }
    return places;
}

std::vector<std::uint64_t> DebugInfo::function_bodies(const std::function<bool(const Path&)>& is_wanted) const {
    auto functions = function_extents(*file_);
    std::vector<std::uint64_t> bodies;
    for (Dwarf_Die& unit : compile_units(dwarf())) {
        Dwarf_Lines* rows = nullptr;
        std::size_t count = 0;
        if (dwarf_getsrclines(&unit, &rows, &count) != 0) continue;
        std::map<const char*, bool> verdicts;
        for (std::size_t i = 0; i < count; ++i) {
            Dwarf_Line* row = dwarf_onesrcline(rows, i);
            const auto function = functions.find(address_of(row));
            bool is_end = false;
            if (function == functions.end() || dwarf_lineendsequence(row, &is_end) != 0 || is_end) continue;
            const char* name = dwarf_linesrc(row, nullptr, nullptr);
            const auto [verdict, is_new] = verdicts.try_emplace(name);
            if (is_new) verdict->second = name != nullptr && is_wanted(source_path(unit, name));
            if (verdict->second) bodies.push_back(end_of_prologue(rows, i, count, function->second));
            functions.erase(function);
        }
    }
    std::ranges::sort(bodies);
    return bodies;
}

bool is_support_code(const Path& source) {
    static constexpr auto marks = std::to_array<std::string_view>({"/libgcc/", "/libstdc++-v3/", "/sysdeps/", "/csu/"});
    return !is_compiled_source(source) || contains_any(source.native(), marks);
}

std::string stem_of_unit(const Path& unit) {
    std::string name = unit.filename();
    if (name.starts_with("tmpxft_") && contains(name, "-")) name.erase(0, name.find('_', name.find('-')) + 1);
    return name.substr(0, name.find('.'));
}

std::vector<Path> compiled_sources(const DebugInfo& debug_info) {
    std::vector<Path> files;
    for (const DebugInfo::Unit& unit : debug_info.units()) {
        if (is_support_code(unit.source)) continue;
        if (!contains(unit.source.native(), ".cudafe1.")) {
            files.push_back(unit.source);
            continue;
        }
        // After a #line there are two names for it, and the one that exists has the code.
        Path best;
        for (const Path& source : debug_info.sources()) {
            if (source.extension() == ".cu" && stem_of_unit(source) == stem_of_unit(unit.source) && !is_file(best))
                best = source;
        }
        if (!best.empty()) files.push_back(best);
    }
    return files;
}

}  // namespace pycudadbg::core
