#include "gdb/breakpoints/spurious_locations.hpp"

#include <algorithm>
#include <array>

#include "core/util/text.hpp"

namespace pycudadbg::gdb {

bool is_import_stub(const core::Library& library, core::Address address) {
    return std::ranges::any_of(std::array{".plt", ".plt.sec", ".plt.got"}, [&](std::string_view name) {
        const auto section = library.file().section(name);
        return address.value - library.load_bias() - section.address < section.bytes.size();
    });
}

bool is_in_namesake(const Location& wanted, const core::Library& library, core::Address address,
                    const core::Path& file) {
    const core::DebugInfo* debug_info = library.debug_info();
    if (wanted.file.empty() || debug_info == nullptr || file.filename() != wanted.file.filename()) return false;
    const core::Path& source = debug_info->source_named(file, address.value - library.load_bias());
    return !source.empty() &&
           std::ranges::count(debug_info->sources_ending_in(wanted.file), source, &core::DebugInfo::Source::path) == 0;
}

bool is_host_stub_of_device_code(const Location& wanted, const core::Library& library, core::Address address,
                                 const core::Path& file, int line) {
    if (!library.has_fat_binary()) return false;
    if (library.is_kernel_launcher_at(address)) return true;
    if (wanted.line == 0 || wanted.line == line || library.debug_info() == nullptr) return false;

    const auto function_line = library.debug_info()->function_line(address.value - library.load_bias());
    if (!function_line || *function_line <= wanted.line) return false;

    // It slid into a later function. From a comment just above that one, this is an ordinary move;
    // past a closing brace, it has left a function that has no host code.
    const auto source = core::read_source_lines(file);
    if (!source || std::ssize(*source) < *function_line) return true;
    return std::any_of(source->begin() + wanted.line - 1, source->begin() + *function_line - 1,
                       [](const std::string& text) { return core::contains(text, "}"); });
}

}  // namespace pycudadbg::gdb
