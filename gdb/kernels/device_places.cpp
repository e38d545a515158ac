#include "gdb/kernels/device_places.hpp"

#include <algorithm>

#include "gdb/symbols/spellings.hpp"

namespace pycudadbg::gdb {
namespace {

// A breakpoint in host code must not move on to the next kernel in its file.
std::vector<core::SourceLine> lines_for(const Location& location, const core::DeviceFile& file,
                                        const core::DeviceModule& module) {
    auto lines = module.find_line(location.file, location.line);
    const core::DebugInfo* host = file.library() ? file.library()->debug_info() : nullptr;
    const auto has_moved = [&](const core::SourceLine& place) { return place.line != location.line; };
    if (host == nullptr || std::ranges::none_of(lines, has_moved)) return lines;
    const auto on_host = host->first_line_from(location.file, location.line);
    std::erase_if(lines, [&](const core::SourceLine& place) { return on_host && *on_host < place.line; });
    return lines;
}

}  // namespace

bool may_be_in_kernel(const Breakpoint& breakpoint) {
    return breakpoint.enabled && breakpoint.command.empty() && !breakpoint.catches_throws;
}

DevicePlaces find_places(const Breakpoint& breakpoint, const core::DeviceFile& file, int gpu) {
    const Location& location = breakpoint.location;
    const core::DeviceModule& module = file.part_for(gpu).module;
    DevicePlaces places;
    for (const auto& [source, line] : breakpoint.kernel_entries)
        std::ranges::copy(module.find_line(source, line), std::back_inserter(places.lines));
    if (location.line > 0) {
        places.lines = lines_for(location, file, module);
    } else if (places.lines.empty() && (location.file.empty() || module.has_source(location.file))) {
        places = {module.find_function(plain_function_name(location)),
                  module.kernels_calling(plain_function_name(location))};
        std::erase_if(places.lines, [&](const core::SourceLine& place) {
            return !location.file.empty() && place.file.filename() != location.file.filename();
        });
    }
    for (const core::SourceLine& line : places.lines) places.kernels.merge(module.kernels_reaching(line));
    return places;
}

bool is_python_kernel(const core::DeviceFile& file, std::span<const core::SourceLine> lines) {
    return !file.library() && file.nvrtc_recipe() == nullptr && !lines.empty() && is_python_file(lines.front().file);
}

bool names_kernel(const Location& location, std::string_view symbol) {
    return !location.function.empty() && core::names_function(plain_function_name(location), symbol);
}

}  // namespace pycudadbg::gdb
