#include "core/binary/unwind_copy.hpp"

#include <dwarf.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "core/util/bytes.hpp"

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

// All that comes before the table.
std::string preamble(const ElfFile& file, std::uint64_t table_size) {
    // gdb relocates unwind tables by the offset of .text, so there must be one, however empty.
    Elf64_Shdr code = section_header(".text", SHT_NOBITS, SHF_ALLOC | SHF_EXECINSTR);
    code.sh_addr = file.section(".text").address;

    Elf64_Shdr names = section_header(".shstrtab", SHT_STRTAB, 0);
    names.sh_offset = sizeof(Headers);
    names.sh_size = section_names.size();

    Elf64_Shdr unwind = section_header(".eh_frame", SHT_PROGBITS, SHF_ALLOC);
    unwind.sh_addr = file.section(".eh_frame").address;
    unwind.sh_offset = names.sh_offset + names.sh_size;
    unwind.sh_size = table_size;

    Headers headers{.file = {}, .sections = {Elf64_Shdr{}, code, unwind, names}};
    std::memcpy(&headers.file, file.image().data(), sizeof headers.file);
    headers.file.e_phoff = headers.file.e_phnum = 0;
    headers.file.e_shoff = offsetof(Headers, sections);
    headers.file.e_shentsize = sizeof(Elf64_Shdr);
    headers.file.e_shnum = headers.sections.size();
    headers.file.e_shstrndx = headers.sections.size() - 1;

    return std::string(bytes_of(headers)).append(section_names);
}

// How .eh_frame_hdr starts. Its rows follow, sorted by code.
struct IndexHeader {
    std::array<std::uint8_t, 4> version_and_encodings;
    std::int32_t table;
    std::uint32_t rows;
};
struct IndexRow {
    std::int32_t code;  // Both are from the start of the index.
    std::int32_t entry;
};
constexpr std::array<std::uint8_t, 4> usual_index = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                                     DW_EH_PE_datarel | DW_EH_PE_sdata4};

struct EntryHeader {
    std::uint32_t size;         // Of what follows this field.
    std::uint32_t common_part;  // How far before this field that is, or 0 if this is one.
};

using Entries = std::map<std::uint64_t, std::string_view>;  // By offset in the table.

// Empty if it does not fit in the table.
std::string_view entry_at(std::string_view table, std::uint64_t offset) {
    const std::string_view rest = table.substr(std::min<std::uint64_t>(offset, table.size()));
    const std::uint64_t size = sizeof EntryHeader::size + std::uint64_t{first_of<EntryHeader>(rest).size};
    return size <= rest.size() ? rest.substr(0, size) : "";
}

std::optional<Entries> entries_for(const ElfFile& file, const std::set<std::uint64_t>& code) {
    const auto table = file.section(".eh_frame");
    const auto index = file.section(".eh_frame_hdr");
    const auto header = first_of<IndexHeader>(index.bytes);
    if (header.version_and_encodings != usual_index || index.bytes.size() < sizeof header) return std::nullopt;
    const auto rows = items_of<IndexRow>(index.bytes.substr(sizeof header, header.rows * sizeof(IndexRow)));
    Entries entries;
    const auto add = [&](std::uint64_t offset) { return entries[offset] = entry_at(table.bytes, offset); };
    for (const std::uint64_t address : code) {
        const auto after = std::ranges::upper_bound(rows, static_cast<std::int64_t>(address - index.address), {},
                                                    [](const IndexRow& row) { return std::int64_t{row.code}; });
        if (after == rows.begin()) continue;
        const std::uint64_t offset = index.address + after[-1].entry - table.address;
        add(offset + sizeof EntryHeader::size - first_of<EntryHeader>(add(offset)).common_part);
    }
    const bool is_whole = std::ranges::none_of(entries, [](const auto& entry) { return entry.second.empty(); });
    return is_whole ? std::optional(entries) : std::nullopt;
}

// The start of a common part that nothing uses. Zeros are the rest of it, and also stand for a gap too small for one.
std::string filler_for(std::uint64_t gap) {
    constexpr std::uint64_t smallest = 16;
    constexpr char version = 1;
    if (gap < smallest) return "";
    return std::string(bytes_of(EntryHeader{static_cast<std::uint32_t>(gap - sizeof EntryHeader::size), 0})) + version;
}

}  // namespace

void write_unwind_copy(const ElfFile& file, const Path& destination) {
    const std::string_view table = file.section(".eh_frame").bytes;
    write_file(destination, {preamble(file, table.size()), table});
}

// Entries have addresses that are relative to their own, so each stays where it is. The file has holes between them.
bool write_unwind_excerpt(const ElfFile& file, const std::set<std::uint64_t>& code, const Path& destination) {
    const auto entries = entries_for(file, code);
    if (!entries || entries->empty()) return false;
    const std::string start = preamble(file, entries->rbegin()->first + entries->rbegin()->second.size());
    const Descriptor output = create_output_file(destination);
    bool is_written = write_all(output.get(), start);
    for (std::uint64_t end = 0; const auto& [offset, entry] : *entries) {
        is_written = is_written && offset >= end && write_all(output.get(), filler_for(offset - end)) &&
                     lseek(output.get(), static_cast<off_t>(start.size() + offset), SEEK_SET) >= 0 &&
                     write_all(output.get(), entry);
        end = offset + entry.size();
    }
    return is_written;
}

}  // namespace pycudadbg::core
