// A Linux core file. Its program's files are read from where they were, if they are still the same.
#pragma once

#include <memory>
#include <vector>

#include "core/binary/elf_file.hpp"
#include "core/process/memory.hpp"
#include "core/process/proc.hpp"

namespace pycudadbg::core {

enum class CoreKind { host, gpu };

// Fails with a finding if it is not a core file, and reports one that is cut off.
CoreKind kind_of_core(const Path& path, const FindingSink& report);

class CoreFile final : public Memory {
public:
    // Reports the files that are missing or have changed. Fails with a finding if it has no thread.
    CoreFile(Path path, const FindingSink& report);

    struct MappedFile {
        std::shared_ptr<const ElfFile> file;
        std::uint64_t load_bias = 0;
    };

    [[nodiscard]] const Path& path() const { return path_; }
    [[nodiscard]] ProcessId pid() const { return pid_; }
    [[nodiscard]] int signal() const { return signal_; }  // 0 if it was taken from a running process.
    [[nodiscard]] const std::vector<MappedFile>& libraries() const { return libraries_; }

    [[nodiscard]] bool read(Address from, std::span<std::byte> out) const override;

private:
    // Gives the mappings of files.
    std::vector<Mapping> read_notes(std::string_view notes);
    void find_libraries(const std::vector<Mapping>& mappings, const FindingSink& report);
    [[nodiscard]] bool is_what_was_mapped(const MappedFile& library, Address start) const;
    [[nodiscard]] std::size_t read_some_from(Address from, std::span<std::byte> out) const;

    Path path_;
    Descriptor file_;
    std::vector<Elf64_Phdr> segments_;  // In order of address.
    std::vector<MappedFile> libraries_;
    ProcessId pid_{};
    int signal_ = 0;
    int threads_ = 0;
    Address vdso_;
};

}  // namespace pycudadbg::core
