#include "core/binary/placed_object.hpp"

#include <elf.h>

#include <algorithm>
#include <vector>

#include "core/util/bytes.hpp"
#include "runtime/arch/processor.hpp"

namespace pycudadbg::core {
namespace {

template <class Item>
std::vector<Item> items_in(std::string_view image, std::uint64_t offset, std::uint64_t size) {
    return items_of<Item>(image.substr(std::min<std::uint64_t>(offset, image.size()), size));
}

void overwrite(std::string& image, std::uint64_t offset, std::string_view bytes) {
    if (offset <= image.size() && bytes.size() <= image.size() - offset) image.replace(offset, bytes.size(), bytes);
}

template <class Item>
void overwrite_all(std::string& image, std::uint64_t offset, const std::vector<Item>& items) {
    overwrite(image, offset, {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(Item)});
}

// Only the kinds that debug info and unwind tables use. The code itself is read from the process.
void relocate(std::string& image, const Elf64_Shdr& target, const Elf64_Rela& relocation, std::uint64_t symbol) {
    const auto [size, is_relative] = processor::data_relocation(ELF64_R_TYPE(relocation.r_info));
    if (size == 0) return;
    const std::uint64_t value = symbol + relocation.r_addend - (is_relative ? target.sh_addr + relocation.r_offset : 0);
    overwrite(image, target.sh_offset + relocation.r_offset, bytes_of(value).substr(0, size));
}

Elf64_Phdr segment_of_code(const std::vector<Elf64_Shdr>& sections) {
    std::uint64_t begin = UINT64_MAX;
    std::uint64_t end = 0;
    for (const Elf64_Shdr& section : sections) {
        if ((section.sh_flags & SHF_EXECINSTR) == 0 || section.sh_size == 0) continue;
        begin = std::min(begin, section.sh_addr - section.sh_addr % processor::page_size);
        end = std::max(end, section.sh_addr + section.sh_size);
    }
    return {PT_LOAD, PF_R | PF_X, 0, begin, begin, 0, end - std::min(begin, end), processor::page_size};
}

}  // namespace

std::string link_placed_object(std::string image) {
    auto header = first_of<Elf64_Ehdr>(image);
    if (header.e_type != ET_REL) return image;
    auto sections = items_in<Elf64_Shdr>(image, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
    const auto table = std::ranges::find(sections, Elf64_Word{SHT_SYMTAB}, &Elf64_Shdr::sh_type);
    if (table == sections.end()) return {};

    auto symbols = items_in<Elf64_Sym>(image, table->sh_offset, table->sh_size);
    for (Elf64_Sym& symbol : symbols) {
        if (symbol.st_shndx < sections.size()) symbol.st_value += sections[symbol.st_shndx].sh_addr;
    }
    overwrite_all(image, table->sh_offset, symbols);

    for (Elf64_Shdr& section : sections) {
        if (section.sh_type != SHT_RELA || section.sh_info >= sections.size()) continue;
        for (const auto& relocation : items_in<Elf64_Rela>(image, section.sh_offset, section.sh_size)) {
            if (const auto symbol = ELF64_R_SYM(relocation.r_info); symbol < symbols.size())
                relocate(image, sections[section.sh_info], relocation, symbols[symbol].st_value);
        }
        section = {};
    }
    overwrite_all(image, header.e_shoff, sections);

    image.resize(image.size() + -image.size() % alignof(Elf64_Phdr));
    header.e_type = ET_EXEC;
    header.e_phoff = image.size();
    header.e_phentsize = sizeof(Elf64_Phdr);
    header.e_phnum = 1;
    overwrite(image, 0, bytes_of(header));
    return image.append(bytes_of(segment_of_code(sections)));
}

}  // namespace pycudadbg::core
