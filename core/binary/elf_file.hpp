#pragma once

#include <elf.h>

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/util/files.hpp"
#include "runtime/arch/processor.hpp"

struct Elf;
struct Elf_Scn;

namespace pycudadbg::core {

// A mapped ELF file for this processor. It stays readable after the file is rebuilt or deleted.
class ElfFile {
public:
    struct Section {
        std::uint64_t address = 0;
        std::string_view bytes;  // Decompressed. Empty if there is no such section.
    };

    struct DebugLink {
        std::string name;
        std::uint32_t checksum = 0;
    };

    // Null if it is not such a file.
    static std::shared_ptr<const ElfFile> open(const Path& path);
    // For a file that another process knows as `name`, which for us is another file or none.
    static std::shared_ptr<const ElfFile> open_as(const Path& path, const Path& name);
    static std::shared_ptr<const ElfFile> from_image(const Path& name, std::string image,
                                                     int machine = processor::elf_machine);

    [[nodiscard]] const Path& path() const { return path_; }
    [[nodiscard]] Elf* handle() const { return elf_.get(); }
    [[nodiscard]] std::string_view image() const;

    // False once path() holds something else than image().
    [[nodiscard]] bool is_on_disk() const;

    [[nodiscard]] bool has_section(std::string_view name) const { return sections_.contains(name); }
    [[nodiscard]] Section section(std::string_view name) const;
    // The name and address of each section that takes up memory.
    [[nodiscard]] const auto& loaded_sections() const { return loaded_sections_; }
    [[nodiscard]] std::vector<Elf64_Phdr> load_segments() const;

    // Whether it has DWARF, which may describe only a part of it: see ModuleReport.
    [[nodiscard]] bool has_debug_info() const { return has_section(".debug_info"); }

    // Neither cuda-gdb nor libdw before 0.189 can read such a file.
    [[nodiscard]] bool has_zstd_sections() const;

    // The image with no section compressed, and with other contents for these, which must take up no memory.
    [[nodiscard]] std::string plain_image(const std::map<std::string_view, std::string>& replacements = {}) const;

    // In hexadecimal. Empty if it has none.
    [[nodiscard]] std::string build_id() const;
    [[nodiscard]] std::optional<DebugLink> debug_link() const;

private:
    bool adopt(Elf* elf, int machine);

    Path path_;
    std::optional<std::filesystem::file_time_type> modified_;
    std::string owned_image_;
    std::shared_ptr<Elf> elf_;
    std::map<std::string, Elf_Scn*, std::less<>> sections_;
    mutable std::map<Elf_Scn*, std::string> unpacked_;  // Those that libelf cannot decompress.
    std::vector<std::pair<std::string_view, std::uint64_t>> loaded_sections_;
};

// For a path that ElfFile::open refuses, such as "does not exist".
std::string why_not_elf(const Path& path);

}  // namespace pycudadbg::core
