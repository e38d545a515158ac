#include "gdb/symbols/readable_files.hpp"

#include "core/binary/split_dwarf.hpp"

namespace pycudadbg::gdb {
namespace {

// If it has been rebuilt, or is in another mount namespace, what is at its path would mislead.
bool needs_copy(const core::ElfFile& file) { return !file.is_on_disk() || file.has_zstd_sections(); }

// Where it is, in place of where it was from the file that refers to it.
std::string link_to(const core::DebugInfo& debug_info, const core::ElfFile& supplement, core::PrivateFolder& folder) {
    const std::string_view link = debug_info.file().section(".gnu_debugaltlink").bytes;
    return path_for_debugger(supplement, folder).native() + std::string(link.substr(link.find('\0')));
}

}  // namespace

core::Path path_for_debugger(const core::ElfFile& file, core::PrivateFolder& folder) {
    if (!needs_copy(file)) return folder.plain_name_for(file.path());
    core::Path copy = folder.reserve(file.path());
    core::write_file(copy, {file.plain_image()});
    return copy;
}

core::Path debug_info_for_debugger(const core::Library& library, core::PrivateFolder& folder) {
    const core::DebugInfo& debug_info = *library.debug_info();
    const core::ElfFile& file = debug_info.file();
    const auto supplement = debug_info.supplement() ? debug_info.supplement()->file : nullptr;
    const auto package = core::ElfFile::open(core::package_path_for(library.path()));
    const bool is_copied = needs_copy(file) || (supplement && needs_copy(*supplement));
    if (!is_copied && !package) return path_for_debugger(file, folder);

    core::Path path = folder.reserve(file.path());
    if (is_copied) {
        std::map<std::string_view, std::string> replacements;
        if (supplement) replacements[".gnu_debugaltlink"] = link_to(debug_info, *supplement, folder);
        core::write_file(path, {file.plain_image(replacements)});
    } else {
        core::replace_link(path, file.path());
    }
    // It looks for a package beside the file that it is given, which may be a debug file.
    if (package) core::replace_link(core::package_path_for(path), path_for_debugger(*package, folder));
    return path;
}

}  // namespace pycudadbg::gdb
