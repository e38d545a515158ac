#include "core/crash/core_image.hpp"

#include <elf.h>
#include <sys/procfs.h>

#include <algorithm>
#include <cstring>

#include "core/util/bytes.hpp"

namespace pycudadbg::core {
namespace {

using processor::page_size;

constexpr std::size_t most_pages = (64U << 20U) / page_size;

void pad_to(std::string& bytes, std::size_t multiple) {
    bytes.resize((bytes.size() + multiple - 1) / multiple * multiple);
}

void add_note(std::string& notes, std::uint32_t type, std::string_view content) {
    constexpr std::string_view owner{"CORE\0", 5};
    notes += bytes_of(Elf64_Nhdr{owner.size(), static_cast<Elf64_Word>(content.size()), type});
    pad_to(notes += owner, 4);
    pad_to(notes += content, 4);
}

bool is_of_file(const Mapping& mapping) { return mapping.name.starts_with('/') && !mapping.name.starts_with("/dev/"); }

std::string file_note(const std::vector<Mapping>& mappings) {
    std::string ranges;
    std::string names;
    std::uint64_t count = 0;
    for (const Mapping& mapping : mappings) {
        if (!is_of_file(mapping)) continue;
        ranges +=
            bytes_of(std::array{mapping.range.begin.value, mapping.range.end.value, mapping.file_offset / page_size});
        names += mapping.name + '\0';
        ++count;
    }
    return std::string(bytes_of(std::array{count, page_size})) + ranges + names;
}

}  // namespace

CoreImage::CoreImage(ProcessId pid) : pid_(pid), memory_(pid), mappings_(read_mappings(pid)) {
    // A file's first page has its build id.
    for (const Mapping& mapping : mappings_) {
        if (mapping.name == "[vdso]") keep(mapping.range);
        if (is_of_file(mapping) && mapping.file_offset == 0 &&
            load_bytes(memory_, mapping.range.begin, SELFMAG) == ELFMAG)
            keep({mapping.range.begin, mapping.range.begin + 1});
    }
}

bool CoreImage::read(Address from, std::span<std::byte> out) const {
    if (!memory_.read(from, out)) return false;
    keep({from, from + out.size()});
    return true;
}

void CoreImage::keep(AddressRange range) const {
    for (auto page = range.begin.value / page_size; page * page_size < range.end.value && pages_.size() < most_pages;
         ++page)
        pages_.insert(page);
}

void CoreImage::keep_pointees(AddressRange range, int depth) const {
    for (const Address pointer : load_all<Address>(*this, range.begin, (range.end - range.begin) / word_size))
        keep_pointee(pointer, depth);
}

void CoreImage::keep_pointee(Address pointer, int depth) const {
    constexpr std::uint64_t size_followed = 128;
    constexpr std::uint64_t size_kept = 2048;
    const auto mapping =
        std::ranges::upper_bound(mappings_, pointer, {}, [](const Mapping& each) { return each.range.end; });
    if (mapping == mappings_.end() || !mapping->range.contains(pointer) || !mapping->writable ||
        mapping->name.starts_with("/dev/nvidia"))
        return;
    keep({pointer, std::min(pointer + size_kept, mapping->range.end)});
    if (depth > 1 && followed_.insert(pointer).second) keep_pointees({pointer, pointer + size_followed}, depth - 1);
}

std::string CoreImage::notes(const std::vector<FrozenThread>& threads, int signal) const {
    std::string notes;
    elf_prpsinfo process{};
    process.pr_pid = number(pid_);
    status_field(pid_, "Name").copy(process.pr_fname, sizeof process.pr_fname - 1);
    command_line_of(pid_).copy(process.pr_psargs, sizeof process.pr_psargs - 1);
    add_note(notes, NT_PRPSINFO, bytes_of(process));
    for (const FrozenThread& thread : threads) {
        if (!thread.registers) continue;
        elf_prstatus status{};
        status.pr_pid = number(thread.id);
        status.pr_info.si_signo = status.pr_cursig = static_cast<short>(signal);
        static_assert(sizeof status.pr_reg == sizeof *thread.registers);
        std::memcpy(&status.pr_reg, &*thread.registers, sizeof status.pr_reg);
        add_note(notes, NT_PRSTATUS, bytes_of(status));
    }
    add_note(notes, NT_AUXV, read_file(proc_path(pid_, "auxv")).value_or(""));
    add_note(notes, NT_FILE, file_note(mappings_));
    return notes;
}

std::string CoreImage::to_core_file(const std::vector<FrozenThread>& threads, int signal) const {
    std::string content = notes(threads, signal);
    std::vector<Elf64_Phdr> segments{{PT_NOTE, 0, 0, 0, 0, content.size(), 0, 4}};
    for (const std::uint64_t page : pages_) {
        const auto bytes = load_bytes(memory_, {page * page_size}, page_size);
        if (!bytes) continue;
        if (segments.back().p_vaddr + segments.back().p_memsz != page * page_size)
            segments.push_back({PT_LOAD, PF_R | PF_W, content.size(), page * page_size, 0, 0, 0, 1});
        segments.back().p_filesz = segments.back().p_memsz += page_size;
        content += *bytes;
    }

    Elf64_Ehdr header{};
    std::ranges::copy(
        std::array<unsigned char, 7>{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        header.e_ident);
    header.e_type = ET_CORE;
    header.e_machine = processor::elf_machine;
    header.e_version = EV_CURRENT;
    header.e_phoff = header.e_ehsize = sizeof header;
    header.e_phentsize = sizeof(Elf64_Phdr);
    header.e_phnum = segments.size();
    std::string file(bytes_of(header));
    for (Elf64_Phdr& segment : segments) {
        segment.p_offset += sizeof header + segments.size() * sizeof segment;
        file += bytes_of(segment);
    }
    return file + content;
}

}  // namespace pycudadbg::core
