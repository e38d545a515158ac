#include "core/binary/device_module.hpp"

#include <algorithm>

#include "core/binary/cubin_image.hpp"
#include "core/binary/device_names.hpp"
#include "core/binary/dwarf_entries.hpp"
#include "core/binary/function_name.hpp"
#include "core/util/python_text.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

Path device_source(const char* spelling) { return from_device_spelling(spelling).lexically_normal(); }

// One that has moved since it was compiled is known by its name alone.
bool may_be_source(const Path& recorded, const Path& tail) {
    return recorded.filename() == tail.filename() && (has_tail(recorded, tail) || !is_file(recorded));
}

// The last word before its size, its parameters or its value.
std::string name_declared_in(std::string_view ptx_line) {
    const std::string_view head = trim(ptx_line.substr(0, ptx_line.find_first_of("[(=;")));
    return std::string(head.substr(head.find_last_of(" \t") + 1));
}

}  // namespace

bool names_function(std::string_view name, std::string_view symbol) {
    const auto scoped = [](std::string text) {
        return "::" + replace_all(std::move(text), "(anonymous namespace)::", "");
    };
    return symbol == name || scoped(short_symbol_name(symbol)).ends_with(scoped(std::string(name)));
}

DeviceModule::DeviceModule(std::string image) {
    if (!image.starts_with(ELFMAG)) {
        read_ptx(image);
        return;
    }
    const CubinImage cubin(std::move(image));
    read_symbols(cubin);
    read_debug_info(cubin);
}

// All of it is taken as one section.
void DeviceModule::read_ptx(std::string_view text) {
    std::map<std::string, Path, std::less<>> files;
    std::set<std::pair<std::string_view, int>> places;
    for (const std::string_view whole_line : split(text, '\n')) {
        const std::string line = replace_all(std::string(trim(whole_line)), "\t", " ");
        const auto [directive, rest] = split_word(line);
        const auto [number, detail] = split_word(rest);
        if (directive == ".file" && detail.starts_with('"')) {
            const std::string name(detail.substr(1, detail.rfind('"') - 1));
            files[std::string(number)] = device_source(name.c_str());
        } else if (directive == ".loc") {
            const auto file = files.try_emplace(std::string(number)).first;
            places.emplace(file->first, parse_number<int>(split_word(detail).first).value_or(0));
        } else if (line.starts_with('.') && contains(line, ".entry ")) {
            functions_.emplace(*symbols_.insert(kernels_.emplace(name_declared_in(line), 0).first->first).first, 0);
        } else if (line.starts_with('.') && contains(line, ".func ")) {
            const std::string_view head = std::string_view(line).substr(0, line.rfind('('));
            functions_.emplace(name_declared_in(head.substr(head.rfind(')') + 1)), 0);
        } else if (line.starts_with('.') && (contains(line, ".global ") || contains(line, ".const "))) {
            symbols_.insert(name_declared_in(replace_all(line, ".attribute(.managed)", "")));
        }
    }
    for (const auto& [file, line] : places) lines_[files.find(file)->second][line].insert(0);
}

void DeviceModule::read_symbols(const CubinImage& cubin) {
    for (const CubinImage::Symbol& symbol : cubin.symbols()) {
        if (symbol.section == 0) continue;
        if (symbol.is_kernel) kernels_[symbol.name] = symbol.section;
        if (symbol.is_kernel || !symbol.is_function) symbols_.insert(symbol.name);
        // A function that is compiled into its kernel's section is named $KERNEL$FUNCTION.
        if (symbol.is_function) functions_.emplace(symbol.name.substr(symbol.name.rfind('$') + 1), symbol.section);
    }
    for (const CubinImage::Relocation& relocation : cubin.relocations()) {
        const CubinImage::Symbol& symbol = cubin.symbols()[relocation.symbol];
        const std::string_view section = cubin.section_name(relocation.section);
        // A function names itself for the addresses that its calls return to.
        if (symbol.section == 0 || symbol.section == relocation.section || contains(section, "debug")) continue;
        if (!symbol.is_function) {
            users_[symbol.name].insert(relocation.section);
        } else if (relocation.kind == CubinImage::Relocation::Kind::call) {
            callers_[symbol.section].insert(relocation.section);
        } else {
            pointed_to_.insert(symbol.section);
        }
    }
}

void DeviceModule::read_debug_info(const CubinImage& cubin) {
    if (!cubin.has_section_starting(".debug_line")) return;
    const auto file = ElfFile::from_image("cubin", cubin.with_debug_info_placed(), EM_CUDA);
    const auto dwarf = file ? open_dwarf(file) : nullptr;
    if (!dwarf) return;
    Dwarf_CU* unit = nullptr;
    Dwarf_Lines* rows = nullptr;
    std::size_t count = 0;
    for (Dwarf_Off offset = 0;
         dwarf_next_lines(dwarf.get(), offset, &offset, &unit, nullptr, nullptr, &rows, &count) == 0;) {
        std::map<const char*, std::map<int, Sections>*> sources;
        for (std::size_t i = 0; i < count; ++i) {
            Dwarf_Line* row = dwarf_onesrcline(rows, i);
            const char* source = dwarf_linesrc(row, nullptr, nullptr);
            Dwarf_Addr address = 0;
            int line = 0;
            if (source == nullptr || dwarf_lineaddr(row, &address) != 0 || dwarf_lineno(row, &line) != 0) continue;
            if (!sources.contains(source)) {
                sources[source] = &lines_[device_source(source)];
                spellings_[device_source(source)] = source;
            }
            (*sources[source])[line].insert(address >> 32U);
        }
    }
    for (Dwarf_Die& compiled : compile_units(dwarf.get())) {
        for_each_entry_under(compiled, [this](Dwarf_Die& entry) {
            const char* source = dwarf_tag(&entry) == DW_TAG_subprogram ? dwarf_decl_file(&entry) : nullptr;
            if (source == nullptr || dwarf_hasattr(&entry, DW_AT_declaration) != 0) return true;
            const std::string_view symbol = text_of(entry, DW_AT_MIPS_linkage_name);
            definitions_.emplace(
                symbol.empty() ? text_of(entry, DW_AT_name) : symbol,
                SourceLine{device_source(source), static_cast<int>(number_of(entry, DW_AT_decl_line)), true});
            return true;
        });
    }
}

DeviceModule::Kernels DeviceModule::kernels() const {
    Kernels all;
    for (const auto& entry : kernels_) all.insert(entry.first);
    return all;
}

bool DeviceModule::has_source(const Path& tail) const {
    return std::ranges::any_of(
        lines_, [&](const auto& entry) { return !entry.second.empty() && may_be_source(entry.first, tail); });
}

std::set<Path> DeviceModule::sources_of(const std::string& kernel) const {
    std::set<Path> sources;
    const auto found = kernels_.find(kernel);
    for (const auto& [file, lines] : lines_) {
        const auto is_kernels = [&](const auto& line) { return line.second.contains(found->second); };
        if (found != kernels_.end() && std::ranges::any_of(lines, is_kernels)) sources.insert(file);
    }
    return sources;
}

std::string DeviceModule::spelling_of(const Path& source) const {
    return spellings_.contains(source) ? spellings_.at(source) : device_spelling(source);
}

std::optional<SourceLine> DeviceModule::definition_of(const std::string& symbol) const {
    const auto found = definitions_.find(symbol);
    return found == definitions_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<SourceLine> DeviceModule::find_line(const Path& tail, int line) const {
    std::vector<SourceLine> places;
    for (const auto& [file, lines] : lines_) {
        if (!may_be_source(file, tail)) continue;
        const LineRange meant = lines_meant_by(file, line);
        const auto first = lines.lower_bound(meant.first);
        if (first != lines.end() && meant.contains(first->first)) places.push_back({file, first->first});
    }
    return places;
}

std::vector<SourceLine> DeviceModule::find_function(std::string_view name) const {
    std::set<SourceLine> places;
    const std::string_view last_part = name.substr(name.rfind(':') + 1);
    for (const auto& [symbol, place] : definitions_) {
        if (contains(symbol, last_part) && names_function(name, symbol)) places.insert(place);
    }
    return {places.begin(), places.end()};
}

DeviceModule::Kernels DeviceModule::kernels_reaching(const SourceLine& place) const {
    const auto lines = lines_.find(place.file);
    if (lines == lines_.end()) return {};
    const auto first = lines->second.lower_bound(place.line);
    return first == lines->second.end() ? Kernels{} : kernels_reaching(first->second);
}

DeviceModule::Kernels DeviceModule::kernels_calling(std::string_view function) const {
    Sections sections;
    const std::string_view last_part = function.substr(function.rfind(':') + 1);
    for (const auto& [symbol, section] : functions_) {
        if (contains(symbol, last_part) && names_function(function, symbol)) sections.insert(section);
    }
    return kernels_reaching(std::move(sections));
}

DeviceModule::Kernels DeviceModule::kernels_using(const std::string& variable) const {
    return users_.contains(variable) ? kernels_reaching(users_.at(variable)) : Kernels{};
}

DeviceModule::Kernels DeviceModule::kernels_reaching(Sections sections) const {
    for (std::vector<Section> unvisited(sections.begin(), sections.end()); !unvisited.empty();) {
        const Section section = unvisited.back();
        unvisited.pop_back();
        if (pointed_to_.contains(section)) return kernels();
        if (!callers_.contains(section)) continue;
        for (const Section caller : callers_.at(section)) {
            if (sections.insert(caller).second) unvisited.push_back(caller);
        }
    }
    Kernels reaching;
    for (const auto& [symbol, section] : kernels_) {
        if (sections.contains(section)) reaching.insert(symbol);
    }
    return reaching;
}

}  // namespace pycudadbg::core
