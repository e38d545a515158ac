#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "core/binary/debug_file_locator.hpp"
#include "core/binary/debug_info.hpp"
#include "core/binary/elf_file.hpp"
#include "core/binary/fat_binary.hpp"
#include "core/util/ids.hpp"
#include "core/util/own_files.hpp"

namespace pycudadbg::core {

// An ELF file as one process has mapped it. The interpreter's executable is one too.
class Library {
public:
    Library(std::shared_ptr<const ElfFile> file, std::uint64_t load_bias, DebugFileLocator& debug_files);

    [[nodiscard]] const ElfFile& file() const { return *file_; }
    [[nodiscard]] const Path& path() const { return file_->path(); }
    [[nodiscard]] std::uint64_t load_bias() const { return load_bias_; }
    [[nodiscard]] AddressRange range() const { return range_; }

    [[nodiscard]] bool is_runtime() const { return is_runtime_library(path()); }

    [[nodiscard]] bool is_gpu_driver() const { return path().filename().native().starts_with("libcuda.so"); }

    // Its own or its debug file's. Null if there is none.
    [[nodiscard]] const DebugInfo* debug_info() const { return debug_info_ ? &*debug_info_ : nullptr; }
    [[nodiscard]] bool has_named_symbols() const { return has_named_symbols_; }

    [[nodiscard]] bool has_fat_binary() const { return file_->has_section(".nv_fatbin"); }
    [[nodiscard]] DeviceCode device_code() const { return classify_fat_binary(file_->section(".nv_fatbin").bytes); }

    // Its compiled files of device code.
    [[nodiscard]] std::vector<std::string_view> device_containers() const {
        return split_fat_binary(file_->section(".nv_fatbin").bytes);
    }

    // Whether a breakpoint on this line of such a source has code for the GPU, and none for the host.
    [[nodiscard]] bool is_device_line(const Path& tail, int line) const;

    // The file with the most symbols.
    [[nodiscard]] const ElfFile& symbol_file() const { return debug_info_ ? debug_info_->file() : *file_; }

    [[nodiscard]] std::optional<Address> find_export(std::string_view name) const;

    // The short name, or empty.
    [[nodiscard]] const std::string& function_at(Address address) const;
    [[nodiscard]] bool is_kernel_launcher_at(Address address) const;

private:
    std::shared_ptr<const ElfFile> file_;
    std::uint64_t load_bias_;
    AddressRange range_;
    std::optional<DebugInfo> debug_info_;
    bool has_named_symbols_ = false;
    mutable std::map<Address, std::string> names_;
    mutable std::map<std::pair<Path, int>, bool> device_lines_;
};

using LibraryPointer = std::shared_ptr<const Library>;

// The libraries of one process.
class Libraries {
public:
    Libraries(ProcessId pid, DebugFileLocator& debug_files) : pid_(pid), debug_files_(debug_files) {}

    // For a fork.
    void inherit(const Libraries& parent) {
        by_end_ = parent.by_end_;
        ever_loaded_ = loaded();
    }

    LibraryPointer insert(std::shared_ptr<const ElfFile> file, std::uint64_t load_bias);

    // Each returns null if there is no such library.
    LibraryPointer add(const Path& path, std::uint64_t load_bias);
    LibraryPointer remove(std::uint64_t load_bias);
    [[nodiscard]] LibraryPointer at(Address address) const;

    [[nodiscard]] std::optional<Address> find_export(std::string_view name) const;

    // Adds whatever the process has mapped that is not known yet, or drops what it no longer has, and returns those.
    std::vector<LibraryPointer> discover();
    std::vector<LibraryPointer> forget_unmapped();

    // Copies, as libraries come and go whenever the event loop runs.
    [[nodiscard]] std::vector<LibraryPointer> loaded() const;
    [[nodiscard]] std::vector<LibraryPointer> ever_loaded() const { return ever_loaded_; }

    [[nodiscard]] std::size_t count_ever_loaded() const { return ever_loaded_.size(); }

private:
    ProcessId pid_;
    DebugFileLocator& debug_files_;
    std::map<Address, LibraryPointer> by_end_;
    std::vector<LibraryPointer> ever_loaded_;
};

}  // namespace pycudadbg::core
