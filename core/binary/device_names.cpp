#include "core/binary/device_names.hpp"

#include <fmt/core.h>

#include "core/binary/function_name.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {

GpuIndex parse_gpu_index(std::string_view text) {
    GpuIndex index{};
    if (text.size() < 2) return index;
    const auto parts = split(text.substr(1, text.size() - 2), ',');
    for (std::size_t i = 0; i < std::min(parts.size(), index.size()); ++i) {
        index[i] = parse_number<int>(parts[i]).value_or(0);
    }
    return index;
}

std::string device_spelling(const Path& path) {
    std::string spelling;
    for (const char letter : path.native()) {
        const auto byte = static_cast<unsigned char>(letter);
        spelling += byte >= 0x80 ? fmt::format("\\{:03o}", byte) : std::string(1, letter);
    }
    if (const auto last = spelling.find_last_of("/\\"); last != std::string::npos) spelling[last] = '/';
    return spelling;
}

Path from_device_spelling(std::string_view spelling) {
    if (spelling.starts_with(debug_form_prefix)) spelling.remove_prefix(debug_form_prefix.size());
    if (!contains(spelling, "\\") || is_file(spelling)) return Path(spelling).lexically_normal();
    const Path plain = c_unescape(spelling);
    std::string rejoined(spelling);
    if (const auto last = rejoined.rfind('/'); last != std::string::npos) rejoined[last] = '\\';
    // A cut through a character leaves the folder's name ending in half of it.
    const std::string folder = plain.parent_path().filename();
    const bool was_cut = !is_file(plain) && printable(folder) != folder;
    return (was_cut || is_file(c_unescape(rejoined)) ? Path(c_unescape(rejoined)) : plain).lexically_normal();
}

std::string without_files_namespace(std::string name) {
    for (std::size_t start = 0; (start = name.find("_INTERNAL_", start)) != std::string::npos;) {
        const bool starts_name = start == 0 || contains(" (<,:*&", name.substr(start - 1, 1));
        if (const std::size_t end = name.find("::", start); starts_name && end != std::string::npos) {
            name.erase(start, end + 2 - start);
        } else {
            ++start;
        }
    }
    return name;
}

std::string name_in_any_build(const std::string& symbol) { return without_files_namespace(demangle(symbol)); }

bool is_literals_symbol(std::string_view symbol) {
    return symbol.starts_with('$') || symbol.starts_with('.') || symbol.starts_with("__unnamed");
}

}  // namespace pycudadbg::core
