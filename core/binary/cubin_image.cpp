#include "core/binary/cubin_image.hpp"

#include <algorithm>

#include "core/binary/cubin.hpp"
#include "core/util/bytes.hpp"

namespace pycudadbg::core {
namespace {

using RelocationKind = CubinImage::Relocation::Kind;

constexpr std::uint64_t immediate_offset = 4;  // In an instruction, from Volta on.

RelocationKind kind_of_relocation(std::uint64_t type) {
    switch (type) {
        case 0x02: return RelocationKind::address;
        case 0x38: return RelocationKind::address_low_half;
        case 0x39: return RelocationKind::address_high_half;
        case 0x3a:
        case 0x4b: return RelocationKind::call;
        default: return RelocationKind::other;
    }
}

std::string_view part_of(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
    return offset > bytes.size() ? "" : bytes.substr(offset, size);
}

bool is_relocation_table(const Elf64_Shdr& section) {
    return section.sh_type == SHT_REL || section.sh_type == SHT_RELA;
}

}  // namespace

CubinImage::CubinImage(std::string bytes) : bytes_(std::move(bytes)), header_(first_of<Elf64_Ehdr>(bytes_)) {
    if (!bytes_.starts_with(ELFMAG) || header_.e_machine != EM_CUDA) return;
    sections_ = items_of<Elf64_Shdr>(part_of(bytes_, header_.e_shoff, header_.e_shnum * sizeof(Elf64_Shdr)));
    const auto table = std::ranges::find(sections_, Elf64_Word{SHT_SYMTAB}, &Elf64_Shdr::sh_type);
    if (table != sections_.end()) read_symbols(*table, content_of(table - sections_.begin()));
    for (std::size_t section = 0; section < sections_.size(); ++section)
        for_each_relocation(section,
                            [this](const Relocation& each, std::string_view) { relocations_.push_back(each); });
}

std::string_view CubinImage::content_of(std::size_t section) const {
    if (section >= sections_.size() || sections_[section].sh_type == SHT_NOBITS) return {};
    return part_of(bytes_, sections_[section].sh_offset, sections_[section].sh_size);
}

std::string_view CubinImage::string_at(std::size_t section, std::uint64_t offset) const {
    const std::string_view rest = part_of(content_of(section), offset, std::string_view::npos);
    return rest.substr(0, rest.find('\0'));
}

std::string_view CubinImage::section_name(std::size_t section) const {
    return section < sections_.size() ? string_at(header_.e_shstrndx, sections_[section].sh_name) : "";
}

bool CubinImage::has_section_starting(std::string_view prefix) const {
    return std::ranges::any_of(sections_, [&](const Elf64_Shdr& section) {
        return string_at(header_.e_shstrndx, section.sh_name).starts_with(prefix);
    });
}

std::string_view CubinImage::bytes_of_symbol(const Symbol& symbol) const {
    return part_of(content_of(symbol.section), symbol.offset, symbol.size);
}

void CubinImage::read_symbols(const Elf64_Shdr& table, std::string_view entries) {
    for (const Elf64_Sym& entry : items_of<Elf64_Sym>(entries)) {
        const bool is_function = ELF64_ST_TYPE(entry.st_info) == STT_FUNC;
        symbols_.push_back({std::string(string_at(table.sh_link, entry.st_name)), entry.st_shndx, entry.st_value,
                            entry.st_size, is_function, is_function && (entry.st_other & kernel_mark) != 0});
    }
}

void CubinImage::for_each_relocation(std::size_t table,
                                     const std::function<void(const Relocation&, std::string_view)>& visit) const {
    const Elf64_Shdr& header = sections_[table];
    if (!is_relocation_table(header)) return;
    const std::string_view changed = content_of(header.sh_info);
    const std::size_t size = header.sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
    for (auto rest = content_of(table); rest.size() >= size; rest.remove_prefix(size)) {
        const auto entry = first_of<Elf64_Rela>(rest.substr(0, size));
        const std::string_view old_value = part_of(changed, entry.r_offset, sizeof(std::uint64_t));
        if (old_value.size() < sizeof(std::uint64_t) || ELF64_R_SYM(entry.r_info) >= symbols_.size()) continue;
        Relocation relocation{kind_of_relocation(ELF64_R_TYPE(entry.r_info)), header.sh_info,
                              static_cast<std::uint64_t>(old_value.data() - bytes_.data()), ELF64_R_SYM(entry.r_info),
                              static_cast<std::uint64_t>(entry.r_addend)};
        if (relocation.kind == RelocationKind::address_low_half || relocation.kind == RelocationKind::address_high_half)
            relocation.place += immediate_offset;
        if (relocation.kind == RelocationKind::address && header.sh_type == SHT_REL)
            relocation.addend = first_of<std::uint64_t>(old_value);
        visit(relocation, rest.substr(0, size));
    }
}

std::string CubinImage::with_debug_info_placed() const {
    std::string placed = bytes_;
    for (const Relocation& relocation : relocations_) {
        if (relocation.kind != RelocationKind::address || !section_name(relocation.section).starts_with(".debug"))
            continue;
        const Symbol& symbol = symbols_[relocation.symbol];
        const std::uint64_t address = (symbol.section << 32U) + symbol.offset + relocation.addend;
        placed.replace(relocation.place, sizeof address, bytes_of(address));
    }
    return placed;
}

std::string CubinImage::without(const std::function<bool(const Relocation&)>& is_dropped) const {
    std::string image = bytes_;
    for (std::size_t table = 0; table < sections_.size(); ++table) {
        if (!is_relocation_table(sections_[table]) || content_of(table).empty()) continue;
        std::string kept;
        for_each_relocation(table, [&](const Relocation& relocation, std::string_view entry) {
            if (!is_dropped(relocation)) kept += entry;
        });
        Elf64_Shdr header = sections_[table];
        header.sh_size = kept.size();
        image.replace(header.sh_offset, kept.size(), kept);
        image.replace(header_.e_shoff + table * sizeof header, sizeof header, bytes_of(header));
    }
    return image;
}

}  // namespace pycudadbg::core
