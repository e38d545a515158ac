#include "core/binary/debug_info.hpp"

#include <algorithm>
#include <cstring>
#include <set>

#include "core/binary/dwarf_entries.hpp"
#include "core/binary/source_finder.hpp"
#include "core/binary/split_dwarf.hpp"
#include "core/binary/symbol_table.hpp"
#include "core/binary/toolchain.hpp"
#include "core/binary/unit_quality.hpp"
#include "core/util/hex.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// libdw has put the unit's folder before some names. That does no harm unless the folder is relative.
Path recorded_path(Dwarf_Die& unit, std::string_view name) {
    const Path folder = text_of(unit, DW_AT_comp_dir);
    return folder.is_relative() && is_inside(name, folder) ? name : folder / name;
}

// In the order of the line table, whose numbers they keep.
std::vector<Path> files_of(Dwarf_Die& unit) {
    Dwarf_Files* files = nullptr;
    std::size_t count = 0;
    std::vector<Path> paths;
    if (dwarf_getsrcfiles(&unit, &files, &count) != 0) return paths;
    for (std::size_t i = 0; i < count; ++i) {
        const char* name = dwarf_filesrc(files, i, nullptr, nullptr);
        paths.push_back(name == nullptr || name == std::string_view("???") ? Path() : recorded_path(unit, name));
    }
    return paths;
}

// `full` has its name, unless the skeleton is all that there is. rustc adds /@/ and the name of a part of the crate.
Path main_source_of(Dwarf_Die& unit, Dwarf_Die& full) {
    const std::string_view name = text_of(full, DW_AT_name);
    if (!name.empty()) return Path(text_of(unit, DW_AT_comp_dir)) / name.substr(0, name.find("/@/"));
    const auto files = files_of(unit);
    const auto first = std::ranges::find_if_not(files, &Path::empty);
    return first == files.end() ? Path() : *first;
}

std::optional<Dwarf_Die> unit_at(Dwarf* dwarf, std::uint64_t address) {
    for (Dwarf_Die& unit : compile_units(dwarf)) {
        if (dwarf_haspc(&unit, address) == 1) return unit;
    }
    return std::nullopt;
}

std::vector<SourceFinder::Landmark> landmarks_in(Dwarf_Die& unit, const Path& recorded, const Path& library) {
    constexpr std::size_t enough = 200;
    const auto files = files_of(unit);
    auto split = dwo_file_of(unit).empty() ? std::nullopt : find_split_unit(unit, library);
    std::vector<SourceFinder::Landmark> landmarks;
    for_each_entry_under(split ? split->entry : unit, [&](Dwarf_Die& entry) {
        const Dwarf_Word file = number_of(entry, DW_AT_decl_file);
        const auto line = static_cast<int>(number_of(entry, DW_AT_decl_line));
        const std::string_view name = text_of(entry, DW_AT_name);
        if (line > 0 && !name.empty() && file < files.size() && files[file].native() == recorded.native() &&
            dwarf_hasattr(&entry, DW_AT_artificial) == 0)
            landmarks.push_back({std::string(name.substr(0, name.find('<'))), line});
        return landmarks.size() < enough;
    });
    return landmarks;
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
    if (!dwarf_) {
        dwarf_ = open_dwarf(file_);
        supplement_dwarf_ = supplement() ? open_dwarf(supplement()->file) : nullptr;
        if (*dwarf_ && supplement_dwarf_) dwarf_setalt(dwarf_->get(), supplement_dwarf_.get());
    }
    return dwarf_->get();
}

const std::optional<DebugInfo::Supplement>& DebugInfo::supplement() const {
    if (supplement_) return *supplement_;
    // A path, a zero and a build id.
    const std::string_view link = file_->section(".gnu_debugaltlink").bytes;
    const std::size_t end = link.find('\0');
    if (end == std::string_view::npos) return supplement_.emplace();
    const Path named = normal_source_path(resolved(file_->path()).parent_path() / link.substr(0, end));
    const std::string id = in_hex(link.substr(end + 1));
    for (const Path& path : {named, system_debug_file(id)}) {
        if (auto file = ElfFile::open(path); file && file->build_id() == id)
            return supplement_.emplace(Supplement{path, std::move(file)});
    }
    return supplement_.emplace(Supplement{named, nullptr});
}

std::vector<DebugInfo::Unit> DebugInfo::units() const {
    const bool lacks_supplement = supplement() && !supplement()->file;
    std::vector<Unit> found;
    for (Dwarf_Die& unit : compile_units(dwarf())) {
        const Path dwo = dwo_file_of(unit);
        auto split = dwo.empty() ? std::nullopt : find_split_unit(unit, library_);
        Dwarf_Die& full = split ? split->entry : unit;
        const Path recorded = main_source_of(unit, full);
        const bool is_whole = !lacks_supplement && (dwo.empty() || split);
        const Path name = text_of(full, DW_AT_name);
        found.push_back({is_support_code(recorded) ? recorded : located(recorded, dwarf_dieoffset(&unit)),
                         (name.empty() ? recorded : name).filename(), is_whole ? quality_of(full) : Quality::unreadable,
                         split ? split->file : dwo.lexically_normal()});
    }
    return found;
}

std::vector<AddressRange> DebugInfo::extents() const {
    std::vector<AddressRange> ranges;
    for (Dwarf_Die& unit : compile_units(dwarf())) {
        Dwarf_Addr base = 0;
        AddressRange range;
        for (std::ptrdiff_t at = 0; (at = dwarf_ranges(&unit, at, &base, &range.begin.value, &range.end.value)) > 0;) {
            if (range.begin.value > 1) ranges.push_back(range);  // A linker puts discarded code at 0 or 1.
        }
    }
    std::ranges::sort(ranges, {}, &AddressRange::begin);
    return ranges;
}

const std::map<std::string, DebugInfo::Recorded>& DebugInfo::recorded_by_name() const {
    if (recorded_) return *recorded_;
    recorded_.emplace();
    for (Dwarf_Die& unit : compile_units(dwarf())) {
        for (const Path& file : files_of(unit)) {
            if (!file.empty()) (*recorded_)[file.filename()].emplace(file, dwarf_dieoffset(&unit));
        }
    }
    return *recorded_;
}

const Path& DebugInfo::located(const Path& recorded, UnitOffset unit) const {
    const auto [entry, is_new] = located_.try_emplace(recorded);
    Path& path = entry->second;
    if (!is_new) return path;
    path = normal_source_path(recorded);
    if (!finder_) return path;
    const auto landmarks = [&] {
        Dwarf_Die root;
        return dwarf_offdie(dwarf(), unit, &root) == nullptr ? std::vector<SourceFinder::Landmark>{}
                                                             : landmarks_in(root, recorded, library_);
    };
    path = finder_->find(path, library_, landmarks);
    return path;
}

std::vector<Path> DebugInfo::sources() const {
    std::set<std::string> paths;
    for (const auto& entry : recorded_by_name()) {
        for (const auto& [recorded, unit] : entry.second) paths.insert(located(recorded, unit));
    }
    return {paths.begin(), paths.end()};
}

std::vector<DebugInfo::Source> DebugInfo::sources_ending_in(const Path& tail) const {
    const std::string name = tail.filename();
    const auto is_named_in = [&](std::string_view section) {
        const auto bytes = file_->section(section).bytes;
        return !bytes.empty() && memmem(bytes.data(), bytes.size(), name.c_str(), name.size() + 1) != nullptr;
    };
    const auto [mention, is_new] = mentions_.try_emplace(name);
    if (is_new) mention->second = is_named_in(".debug_line_str") || is_named_in(".debug_line");
    if (!mention->second || !recorded_by_name().contains(name)) return {};

    std::vector<Source> found;
    for (const auto& [recorded, unit] : recorded_by_name().at(name)) {
        // Rust's own library is linked into every crate, and has many a lib.rs and mod.rs.
        if (tail.is_relative() && tail.extension() == ".rs" && is_support_code(recorded)) continue;
        const Path& path = located(recorded, unit);
        // A relative path that was not found is not taken from our own folder.
        const bool is_it = (path.is_absolute() || tail.is_relative()) && has_tail(path, tail);
        if (is_it || (tail.is_relative() && has_tail(Path(recorded).lexically_normal(), tail)))
            found.push_back({path, recorded});
    }
    return found;
}

const Path& DebugInfo::source_named(const Path& name, std::uint64_t address) const {
    const auto [entry, is_new] = named_sources_.try_emplace({address, name});
    auto unit = is_new ? unit_at(dwarf(), address) : std::nullopt;
    if (!unit) return entry->second;
    std::set<Path> namesakes;
    for (const Path& file : files_of(*unit)) {
        if (file.filename() != name.filename()) continue;
        const Path& path = located(file, dwarf_dieoffset(&*unit));
        if (file.lexically_normal() == name.lexically_normal()) return entry->second = path;
        namesakes.insert(path);
    }
    if (namesakes.size() == 1) entry->second = *namesakes.begin();
    return entry->second;
}

std::optional<int> DebugInfo::first_line_from(const Path& tail, int line) const {
    const auto sources = sources_ending_in(tail);
    std::optional<int> first;
    for (Dwarf_Die& unit : sources.empty() ? std::vector<Dwarf_Die>{} : compile_units(dwarf())) {
        Dwarf_Lines* rows = nullptr;
        std::size_t count = 0;
        if (dwarf_getsrclines(&unit, &rows, &count) != 0) continue;
        std::map<const char*, bool> is_wanted;
        for (std::size_t i = 0; i < count; ++i) {
            Dwarf_Line* row = dwarf_onesrcline(rows, i);
            const char* name = dwarf_linesrc(row, nullptr, nullptr);
            const int found = position_of(row).first;
            if (name == nullptr || found < line) continue;
            const auto [verdict, is_new] = is_wanted.try_emplace(name);
            if (is_new) verdict->second = std::ranges::count(sources, recorded_path(unit, name), &Source::recorded) > 0;
            if (verdict->second) first = std::min(found, first.value_or(found));
        }
    }
    return first;
}

bool DebugInfo::was_built_here() const {
    if (!built_here_) {
        auto units = compile_units(dwarf());
        built_here_ = std::ranges::any_of(units, [this](Dwarf_Die& unit) {
            const Path source = normal_source_path(main_source_of(unit, unit));
            return source.is_absolute() ? is_file(source) : !sources_around(library_, source).empty();
        });
    }
    return *built_here_;
}

std::optional<int> DebugInfo::function_line(std::uint64_t address) const {
    const auto unit = unit_at(dwarf(), address);
    if (!unit) return std::nullopt;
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
    Dwarf_Die full = full_unit(*unit);
    dwarf_getfuncs(&full, visit, &search, 0);
    return search.line;
}

std::vector<DebugInfo::Place> DebugInfo::places_at(std::uint64_t address) const {
    auto unit = unit_at(dwarf(), address);
    Dwarf_Line* line = unit ? dwarf_getsrc_die(&*unit, address) : nullptr;
    const char* file = dwarf_linesrc(line, nullptr, nullptr);
    Dwarf_Files* files = nullptr;
    if (file == nullptr || dwarf_getsrcfiles(&*unit, &files, nullptr) != 0) return {};
    const auto path_of = [&](const char* name) {
        return name != nullptr ? located(recorded_path(*unit, name), dwarf_dieoffset(&*unit)) : Path();
    };

    std::vector<Place> places = {{"", path_of(file)}};
    dwarf_lineno(line, &places.back().line);
    Dwarf_Die full = full_unit(*unit);
    for (Dwarf_Die& call : inlined_calls_at(full, address)) {
        const char* name = dwarf_diename(&call);
        places.back().inlined_function = name != nullptr ? name : "";
        places.push_back({"", path_of(dwarf_filesrc(files, number_of(call, DW_AT_call_file), nullptr, nullptr)),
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
            if (is_new)
                verdict->second =
                    name != nullptr && is_wanted(located(recorded_path(unit, name), dwarf_dieoffset(&unit)));
            if (verdict->second) bodies.push_back(end_of_prologue(rows, i, count, function->second));
            functions.erase(function);
        }
    }
    std::ranges::sort(bodies);
    return bodies;
}

Path system_debug_file(std::string_view build_id) {
    if (build_id.size() <= 2) return {};
    return Path("/usr/lib/debug/.build-id") / build_id.substr(0, 2) / (std::string(build_id.substr(2)) + ".debug");
}

std::string stem_of_unit(const Path& unit) {
    std::string name = unit.filename();
    if (name.starts_with("tmpxft_") && contains(name, "-")) name.erase(0, name.find('_', name.find('-')) + 1);
    return name.substr(0, name.find('.'));
}

std::vector<Path> compiled_sources(const DebugInfo& debug_info) {
    std::vector<Path> files;
    for (const DebugInfo::Unit& unit : debug_info.units()) {
        if (unit.source.empty() || is_support_code(unit.source) || std::ranges::count(files, unit.source) > 0) continue;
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
