#include "core/binary/unwind_copy.hpp"

#include <array>
#include <cstring>

namespace pycudadbg::core {
namespace {

using namespace std::string_view_literals;

constexpr auto section_names = "\0.text\0.eh_frame\0.shstrtab\0"sv;

struct Headers {
    Elf64_Ehdr file;
    std::array<Elf64_Shdr, 4> sections;
};

Elf64_Shdr section_header(std::string_view name, Elf64_Word type, Elf64_Xword flags) {
    Elf64_Shdr header{};
    header.sh_name = static_cast<Elf64_Word>(section_names.find(name));
    header.sh_type = type;
    header.sh_flags = flags;
    header.sh_addralign = 1;
    return header;
}

}  // namespace

void write_unwind_copy(const ElfFile& file, const Path& destination) {
    const auto table = file.section(".eh_frame");

    // gdb relocates unwind tables by the offset of .text, so there must be one, however empty.
    Elf64_Shdr code = section_header(".text", SHT_NOBITS, SHF_ALLOC | SHF_EXECINSTR);
    code.sh_addr = file.section(".text").address;

    Elf64_Shdr names = section_header(".shstrtab", SHT_STRTAB, 0);
    names.sh_offset = sizeof(Headers);
    names.sh_size = section_names.size();

    Elf64_Shdr unwind = section_header(".eh_frame", SHT_PROGBITS, SHF_ALLOC);
    unwind.sh_addr = table.address;
    unwind.sh_offset = names.sh_offset + names.sh_size;
    unwind.sh_size = table.bytes.size();

    Headers headers{.file = {}, .sections = {Elf64_Shdr{}, code, unwind, names}};
    std::memcpy(&headers.file, file.image().data(), sizeof headers.file);
    headers.file.e_phoff = headers.file.e_phnum = 0;
    headers.file.e_shoff = offsetof(Headers, sections);
    headers.file.e_shentsize = sizeof(Elf64_Shdr);
    headers.file.e_shnum = headers.sections.size();
    headers.file.e_shstrndx = headers.sections.size() - 1;

    write_file(destination, {{reinterpret_cast<const char*>(&headers), sizeof headers}, section_names, table.bytes});
}

}  // namespace pycudadbg::core
