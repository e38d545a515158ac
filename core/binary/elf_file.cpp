#include "core/binary/elf_file.hpp"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <gelf.h>
#include <zstd.h>

#include <algorithm>

#include "core/util/bytes.hpp"
#include "core/util/hex.hpp"
#include "runtime/arch/processor.hpp"

namespace pycudadbg::core {
namespace {

constexpr Elf64_Word zstd_compression = 2;  // ELFCOMPRESS_ZSTD, which older systems' <elf.h> lacks.

// Before ELF had a flag for it, GNU tools marked a compressed section by this name.
constexpr std::string_view gnu_compressed_prefix = ".zdebug";

std::string_view bytes_in(Elf_Scn* section) {
    const Elf_Data* data = elf_getdata(section, nullptr);
    if (data == nullptr || data->d_buf == nullptr) return {};
    return {static_cast<const char*>(data->d_buf), data->d_size};
}

bool is_compressed(Elf_Scn* section) { return (elf64_getshdr(section)->sh_flags & SHF_COMPRESSED) != 0; }

bool is_zstd(Elf_Scn* section) {
    return is_compressed(section) && first_of<Elf64_Chdr>(bytes_in(section)).ch_type == zstd_compression;
}

// Empty if it is damaged.
std::string decompress_zstd_section(std::string_view bytes) {
    constexpr std::uint64_t best_ratio = 1U << 15U;  // That the format can reach.
    const std::uint64_t size = first_of<Elf64_Chdr>(bytes).ch_size;
    bytes.remove_prefix(std::min(bytes.size(), sizeof(Elf64_Chdr)));
    if (size > bytes.size() * best_ratio) return {};
    std::string content(size, '\0');
    return ZSTD_decompress(content.data(), size, bytes.data(), bytes.size()) == size ? content : std::string();
}

}  // namespace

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
        const bool is_gnu_compressed = std::string_view(name).starts_with(gnu_compressed_prefix);
        if (entry->sh_type != SHT_NOBITS)
            sections_.emplace(is_gnu_compressed ? std::string(name).erase(1, 1) : name, section);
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
    if (is_zstd(section)) {
        const auto [entry, is_new] = unpacked_.try_emplace(section);
        if (is_new) entry->second = decompress_zstd_section(bytes_in(section));
        return {0, entry->second};
    }
    if (is_compressed(section) && elf_compress(section, 0, 0) < 0) return {};
    if (name.starts_with(".debug") && bytes_in(section).starts_with("ZLIB")) elf_compress_gnu(section, 0, 0);
    return {elf64_getshdr(section)->sh_addr, bytes_in(section)};
}

bool ElfFile::has_zstd_sections() const {
    return std::ranges::any_of(sections_, [](const auto& entry) { return is_zstd(entry.second); });
}

// New contents go at the end, so that nothing else moves.
std::string ElfFile::plain_image(const std::map<std::string_view, std::string>& replacements) const {
    std::string plain(image());
    for (const auto& [name, handle] : sections_) {
        const std::size_t at = first_of<Elf64_Ehdr>(plain).e_shoff + elf_ndxscn(handle) * sizeof(Elf64_Shdr);
        if (at + sizeof(Elf64_Shdr) > image().size()) continue;
        auto header = first_of<Elf64_Shdr>(image().substr(at));
        const auto replacement = replacements.find(name);
        if (replacement == replacements.end() && (header.sh_flags & SHF_COMPRESSED) == 0) continue;

        const std::string_view content = replacement != replacements.end() ? replacement->second : section(name).bytes;
        header.sh_flags &= ~Elf64_Xword{SHF_COMPRESSED};
        header.sh_offset = plain.size();
        header.sh_size = content.size();
        header.sh_addralign = 1;
        plain.replace(at, sizeof header, bytes_of(header));
        plain += content;
    }
    return plain;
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

std::string why_not_elf(const Path& path) {
    return is_file(path) ? fmt::format("is not an {} ELF file", processor::name) : "does not exist";
}

}  // namespace pycudadbg::core
