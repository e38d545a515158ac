#include "gdb/symbols/spellings.hpp"

#include <algorithm>

#include "core/binary/device_names.hpp"
#include "core/binary/function_name.hpp"

namespace pycudadbg::gdb {
namespace {

// It compares the end of the recorded path, or else opens that path, which it cannot through a folder that is gone.
bool is_known_to_debugger(const core::DebugInfo::Source& source, const core::Path& name) {
    if (name.is_relative() && core::has_tail(source.recorded, name)) return true;
    return source.recorded == name ||
           (core::is_file(source.recorded) && core::has_tail(core::resolved(source.recorded), name));
}

bool needs_bare_name(const core::Path& file, const core::Library& library) {
    if (!file.has_parent_path() || library.debug_info() == nullptr) return false;
    return !std::ranges::all_of(library.debug_info()->sources_ending_in(file),
                                [&](const auto& source) { return is_known_to_debugger(source, file); });
}

}  // namespace

std::string plain_function_name(const Location& location) {
    const std::string_view name = location.function;
    return core::short_function_name(name.substr(name.starts_with("::") ? 2 : 0));
}

std::set<std::string> source_spellings(const Location& location, std::span<const core::LibraryPointer> libraries,
                                       bool has_gpu_code) {
    std::set<std::string> spellings{location.file};
    if (has_gpu_code) spellings.insert(core::device_spelling(location.file));
    if (std::ranges::any_of(libraries, [&](const auto& library) { return needs_bare_name(location.file, *library); }))
        spellings.insert(location.file.filename());
    return spellings;
}

}  // namespace pycudadbg::gdb
