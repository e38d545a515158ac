#include "core/binary/elf_file.hpp"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>

#include "core/hex.hpp"

namespace pycudadbg::core {

std::shared_ptr<const ElfFile> ElfFile::open(const Path& path) { return open_as(path, path); }

std::shared_ptr<const ElfFile> ElfFile::open_as(const Path& path, const Path& name) {
    if (!is_file(path)) return nullptr;
    const Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    elf_version(EV_CURRENT);
    auto file = std::make_shared<ElfFile>();
    if (!descriptor || !file->adopt(elf_begin(descriptor.get(), ELF_C_READ_MMAP, nullptr), processor::elf_machine))
        return nullptr;
    elf_cntl(file->handle(), ELF_C_FDREAD);  // A thousand libraries must not cost a thousand descriptors.
    std::error_code ignored;
    file->path_ = name;
    if (std::filesystem::equivalent(path, name, ignored))
        file->modified_ = std::filesystem::last_write_time(path, ignored);
    return file;
}

std::shared_ptr<const ElfFile> ElfFile::from_image(const Path& name, std::string image, int machine) {
    elf_version(EV_CURRENT);
    auto file = std::make_shared<ElfFile>();
    file->path_ = name;
    file->owned_image_ = std::move(image);
    return file->adopt(elf_memory(file->owned_image_.data(), file->owned_image_.size()), machine) ? file : nullptr;
}

bool ElfFile::adopt(Elf* elf, int machine) {
    elf_.reset(elf, elf_end);
    const Elf64_Ehdr* header = elf64_getehdr(elf);
    if (header == nullptr || header->e_machine != machine) return false;

    std::size_t names = 0;
    if (elf_getshdrstrndx(elf, &names) != 0) return true;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
        const Elf64_Shdr* entry = elf64_getshdr(section);
        const char* name = entry == nullptr ? nullptr : elf_strptr(elf, names, entry->sh_name);
        if (name == nullptr || *name == '\0') continue;
        if (entry->sh_type != SHT_NOBITS) sections_.emplace(name, section);
        if ((entry->sh_flags & SHF_ALLOC) != 0) loaded_sections_.emplace_back(name, entry->sh_addr);
    }
    return true;
}

std::string_view ElfFile::image() const {
    std::size_t size = 0;
    const char* bytes = elf_rawfile(handle(), &size);
    return {bytes, size};
}

bool ElfFile::is_on_disk() const {
    std::error_code ignored;
    return modified_ == std::filesystem::last_write_time(path_, ignored);
}

ElfFile::Section ElfFile::section(std::string_view name) const {
    const auto found = sections_.find(name);
    if (found == sections_.end()) return {};
    Elf_Scn* section = found->second;
    if ((elf64_getshdr(section)->sh_flags & SHF_COMPRESSED) != 0 && elf_compress(section, 0, 0) < 0) return {};
    const Elf_Data* data = elf_getdata(section, nullptr);
    if (data == nullptr || data->d_buf == nullptr) return {};
    return {elf64_getshdr(section)->sh_addr, {static_cast<const char*>(data->d_buf), data->d_size}};
}

std::vector<Elf64_Phdr> ElfFile::load_segments() const {
    std::vector<Elf64_Phdr> segments;
    GElf_Phdr segment;
    for (int index = 0; gelf_getphdr(handle(), index, &segment) != nullptr; ++index) {
        if (segment.p_type == PT_LOAD) segments.push_back(segment);
    }
    return segments;
}

std::string ElfFile::build_id() const {
    const void* bytes = nullptr;
    const auto size = dwelf_elf_gnu_build_id(handle(), &bytes);
    return size > 0 ? in_hex({static_cast<const char*>(bytes), static_cast<std::size_t>(size)}) : "";
}

std::optional<ElfFile::DebugLink> ElfFile::debug_link() const {
    GElf_Word checksum = 0;
    const char* name = dwelf_elf_gnu_debuglink(handle(), &checksum);
    if (name == nullptr) return std::nullopt;
    return DebugLink{name, checksum};
}

}  // namespace pycudadbg::core
