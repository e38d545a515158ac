#include "core/binary/library.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <set>

#include "core/binary/device_module.hpp"
#include "core/binary/device_names.hpp"
#include "core/binary/function_name.hpp"
#include "core/binary/symbol_table.hpp"
#include "core/process/memory.hpp"
#include "core/process/proc.hpp"
#include "core/util/text.hpp"
#include "runtime/arch/processor.hpp"

namespace pycudadbg::core {
namespace {

std::uint64_t page_start(std::uint64_t value) { return value - value % processor::page_size; }

std::optional<std::uint64_t> load_bias_of(const ElfFile& file, const Mapping& code) {
    for (const auto& segment : file.load_segments()) {
        const bool holds_it =
            page_start(segment.p_offset) <= code.file_offset && code.file_offset < segment.p_offset + segment.p_filesz;
        if (holds_it && (segment.p_flags & PF_X) != 0) {
            return code.range.begin.value - code.file_offset - (segment.p_vaddr - segment.p_offset);
        }
    }
    return std::nullopt;
}

std::shared_ptr<const ElfFile> mapped_from_disk(ProcessId pid, const Mapping& mapping) {
    constexpr std::string_view deleted = " (deleted)";
    if (!mapping.name.ends_with(deleted))
        return ElfFile::open_as(through_root(root_of(pid), mapping.name), mapping.name);
    // It was reinstalled while the program ran. Only root may open it now, unless it is the executable.
    const Path executable = proc_path(pid, "exe");
    const Path by_address =
        proc_path(pid, fmt::format("map_files/{:x}-{:x}", mapping.range.begin.value, mapping.range.end.value));
    return ElfFile::open_as(link_target(executable) == mapping.name ? executable : by_address,
                            mapping.name.substr(0, mapping.name.size() - deleted.size()));
}

std::shared_ptr<const ElfFile> mapped_file(ProcessId pid, const Mapping& mapping) {
    if (mapping.name.starts_with('/')) return mapped_from_disk(pid, mapping);
    if (mapping.name != "[vdso]") return nullptr;
    auto image = load_bytes(ProcessMemory(pid), mapping.range.begin, mapping.range.end - mapping.range.begin);
    return image ? ElfFile::from_image(mapping.name, std::move(*image)) : nullptr;
}

}  // namespace

Library::Library(std::shared_ptr<const ElfFile> file, std::uint64_t load_bias, DebugFileLocator& debug_files)
    : file_(std::move(file)), load_bias_(load_bias), debug_info_(debug_files.debug_info_for(file_)) {
    if (const auto segments = file_->load_segments(); !segments.empty()) {
        // It ends with the code. Older loaders have 2 MiB between that and their data, where other libraries land.
        const auto* last = &segments.front();
        for (const auto& segment : segments) {
            if ((segment.p_flags & PF_X) != 0) last = &segment;
        }
        range_ = {{load_bias + page_start(segments.front().p_vaddr)}, {load_bias + last->p_vaddr + last->p_memsz}};
    }
    has_named_symbols_ = debug_info_ && debug_files.was_named_by_user(debug_info_->file());
}

std::optional<Address> Library::find_export(std::string_view name) const {
    const auto address = exported_address(*file_, name);
    if (!address) return std::nullopt;
    return Address{load_bias_ + *address};
}

const std::string& Library::function_at(Address address) const {
    const auto [entry, is_new] = names_.try_emplace(address);
    if (is_new) {
        entry->second = short_symbol_name(function_symbol_at(symbol_file(), address.value - load_bias_));
    }
    return entry->second;
}

bool Library::is_kernel_launcher_at(Address address) const {
    return has_fat_binary() &&
           is_kernel_launcher(symbol_file(), function_symbol_at(symbol_file(), address.value - load_bias_));
}

bool Library::is_device_line(const Path& tail, int line) const {
    if (!has_fat_binary() || line == 0) return false;
    const auto [verdict, is_new] = device_lines_.try_emplace({tail, line});
    if (!is_new) return verdict->second;
    const int on_host = debug_info_ ? debug_info_->first_line_from(tail, line).value_or(INT_MAX) : INT_MAX;
    if (on_host == line) return false;
    const std::string name = Path(device_spelling(tail)).filename();
    return verdict->second = std::ranges::any_of(device_containers(), [&](std::string_view container) {
               std::string image = image_in(container, 0).content;
               return contains(image, name) &&
                      std::ranges::any_of(DeviceModule(std::move(image)).find_line(tail, line),
                                          [&](const SourceLine& place) { return place.line < on_host; });
           });
}

LibraryPointer Libraries::add(const Path& path, std::uint64_t load_bias) {
    auto file = ElfFile::open(path);
    return file ? insert(std::move(file), load_bias) : nullptr;
}

LibraryPointer Libraries::remove(std::uint64_t load_bias) {
    const auto found =
        std::ranges::find_if(by_end_, [&](const auto& entry) { return entry.second->load_bias() == load_bias; });
    return found == by_end_.end() ? nullptr : by_end_.extract(found).mapped();
}

LibraryPointer Libraries::at(Address address) const {
    const auto found = by_end_.upper_bound(address);
    return found != by_end_.end() && found->second->range().contains(address) ? found->second : nullptr;
}

std::optional<Address> Libraries::find_export(std::string_view name) const {
    for (const auto& entry : by_end_) {
        if (const auto address = entry.second->find_export(name)) return address;
    }
    return std::nullopt;
}

std::vector<LibraryPointer> Libraries::discover() {
    std::vector<LibraryPointer> found;
    for (const Mapping& mapping : read_mappings(pid_)) {
        if (!mapping.executable || at(mapping.range.begin)) continue;
        auto file = mapped_file(pid_, mapping);
        if (const auto bias = file ? load_bias_of(*file, mapping) : std::nullopt)
            found.push_back(insert(std::move(file), *bias));
    }
    return found;
}

std::vector<LibraryPointer> Libraries::forget_unmapped() {
    std::set<LibraryPointer> mapped;
    for (const Mapping& mapping : read_mappings(pid_)) {
        if (mapping.executable) mapped.insert(at(mapping.range.begin));
    }
    auto gone = loaded();
    std::erase_if(gone, [&](const LibraryPointer& library) { return mapped.contains(library); });
    for (const auto& library : gone) by_end_.erase(library->range().end);
    return gone;
}

std::vector<LibraryPointer> Libraries::loaded() const {
    std::vector<LibraryPointer> libraries;
    libraries.reserve(by_end_.size());
    for (const auto& entry : by_end_) libraries.push_back(entry.second);
    return libraries;
}

LibraryPointer Libraries::insert(std::shared_ptr<const ElfFile> file, std::uint64_t load_bias) {
    const auto library = std::make_shared<const Library>(std::move(file), load_bias, debug_files_);
    // discover() may have seen it between its mapping and its report.
    const auto [entry, is_new] = by_end_.try_emplace(library->range().end, library);
    if (is_new) ever_loaded_.push_back(library);
    return entry->second;
}

}  // namespace pycudadbg::core
