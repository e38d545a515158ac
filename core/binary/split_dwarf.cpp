#include "core/binary/split_dwarf.hpp"

#include <gelf.h>

#include <algorithm>

#include "core/util/bytes.hpp"

namespace pycudadbg::core {
namespace {

std::string_view dwo_name_of(Dwarf_Die& unit) {
    const std::string_view name = text_of(unit, DW_AT_dwo_name);
    return name.empty() ? text_of(unit, DW_AT_GNU_dwo_name) : name;
}

std::uint64_t dwo_id_of(Dwarf_Die& unit) {
    std::uint64_t id = 0;
    dwarf_cu_info(unit.cu, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
    return id != 0 ? id : number_of(unit, DW_AT_GNU_dwo_id);
}

struct Contribution {
    std::uint32_t offset = 0;
    std::uint32_t size = 0;
};

// A unit's part of each section of a package, from .debug_cu_index (DWARF 5, 7.3.5.3). Empty if it has no such unit.
std::map<std::string_view, Contribution> contributions_of(std::uint64_t id, std::string_view index) {
    struct Header {
        std::uint32_t version, columns, units, slots;
    };
    const auto header = first_of<Header>(index);
    const auto take = [&index](std::uint64_t size) {
        const std::string_view part = index.substr(0, size);
        index.remove_prefix(part.size());
        return part;
    };
    const auto take_words = [&](std::uint64_t count) { return items_of<std::uint32_t>(take(count * 4)); };
    take(sizeof header);
    const auto ids = items_of<std::uint64_t>(take(std::uint64_t{header.slots} * sizeof id));
    const auto rows = take_words(header.slots);
    const auto kinds = take_words(header.columns);
    const auto offsets = take_words(std::uint64_t{header.units} * header.columns);
    const auto sizes = take_words(std::uint64_t{header.units} * header.columns);

    // These have the same numbers in GNU's version of the index.
    const std::map<std::uint32_t, std::string_view> names = {
        {1, ".debug_info.dwo"}, {3, ".debug_abbrev.dwo"}, {6, ".debug_str_offsets.dwo"}};
    const auto slot = static_cast<std::size_t>(std::ranges::find(ids, id) - ids.begin());
    std::map<std::string_view, Contribution> parts;
    if (slot >= rows.size() || rows[slot] == 0 || std::uint64_t{rows[slot]} * kinds.size() > sizes.size()) return parts;
    for (std::size_t column = 0; column < kinds.size(); ++column) {
        const std::size_t cell = (rows[slot] - 1) * kinds.size() + column;
        if (names.contains(kinds[column])) parts[names.at(kinds[column])] = {offsets[cell], sizes[cell]};
    }
    return parts;
}

// libdw before 0.191 knows no packages, so it is shown one unit's parts as if they were a .dwo file.
bool narrow_to_unit(const ElfFile& package, std::uint64_t id) {
    const auto parts = contributions_of(id, package.section(".debug_cu_index").bytes);
    if (parts.empty()) return false;
    std::size_t names = 0;
    elf_getshdrstrndx(package.handle(), &names);
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(package.handle(), section)) != nullptr;) {
        Elf64_Shdr* header = elf64_getshdr(section);
        const char* name = header != nullptr ? elf_strptr(package.handle(), names, header->sh_name) : nullptr;
        if (name == nullptr || name == std::string_view(".debug_str.dwo")) continue;  // All units share the strings.
        const auto part = parts.find(name);
        if (part == parts.end()) {
            header->sh_name = 0;  // That hides it.
            continue;
        }
        const std::size_t size = package.section(name).bytes.size();
        Elf_Data* data = elf_getdata(section, nullptr);
        if (data == nullptr || std::uint64_t{part->second.offset} + part->second.size > size) return false;
        data->d_buf = static_cast<char*>(data->d_buf) + part->second.offset;
        data->d_size = part->second.size;
    }
    return true;
}

std::optional<SplitUnit> unit_in(const Path& path, std::uint64_t id) {
    auto file = ElfFile::open(path);
    if (file && file->has_zstd_sections()) file = ElfFile::from_image(path, file->plain_image());
    if (!file || (file->has_section(".debug_cu_index") && !narrow_to_unit(*file, id))) return std::nullopt;
    const auto dwarf = open_dwarf(file);
    for (Dwarf_Die& unit : compile_units(dwarf.get())) {
        if (dwo_id_of(unit) == id) return SplitUnit{dwarf, unit, path};
    }
    return std::nullopt;
}

}  // namespace

Path dwo_file_of(Dwarf_Die& unit) {
    const std::string_view name = dwo_name_of(unit);
    return name.empty() ? Path() : Path(text_of(unit, DW_AT_comp_dir)) / name;
}

std::optional<SplitUnit> find_split_unit(Dwarf_Die& skeleton, const Path& library) {
    const std::uint64_t id = dwo_id_of(skeleton);
    if (const Path package = package_path_for(library); is_file(package)) return unit_in(package, id);
    for (const Path& name : {dwo_file_of(skeleton), Path(dwo_name_of(skeleton))}) {
        for (const Path& folder : {library.parent_path(), resolved(".")}) {
            if (is_file(folder / name)) return unit_in(folder / name, id);
        }
    }
    return std::nullopt;
}

}  // namespace pycudadbg::core
