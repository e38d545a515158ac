#include "gdb/breakpoints/line_anchors.hpp"

#include "core/util/line_diff.hpp"

namespace pycudadbg::gdb {

void LineAnchors::add(const Breakpoint& breakpoint) {
    if (breakpoint.location.line > 0) texts_[breakpoint.number] = read(breakpoint.location.file).text;
}

int LineAnchors::follow(const Breakpoint& breakpoint, const std::function<bool(const core::Path&)>& has_old_code) {
    const int line = breakpoint.location.line;
    const Text old_text = texts_[breakpoint.number];
    if (!old_text) return line;
    const Source& now = read(breakpoint.location.file);
    if (!now.text || has_old_code(now.path)) return line;
    texts_[breakpoint.number] = now.text;
    using Views = std::vector<std::string_view>;
    return core::line_after_edit(Views(old_text->begin(), old_text->end()), Views(now.text->begin(), now.text->end()),
                                 line);
}

const LineAnchors::Source& LineAnchors::read(const core::Path& tail) {
    const auto [entry, is_new] = latest_.try_emplace(tail);
    Source& source = entry->second;
    if (is_new) source.path = find_file_(tail);
    std::error_code missing;
    const auto written = std::filesystem::last_write_time(source.path, missing);
    if (std::exchange(source.written, written) == written) return source;
    auto lines = core::read_source_lines(source.path);
    source.text = lines ? std::make_shared<std::vector<std::string>>(std::move(*lines)) : nullptr;
    return source;
}

}  // namespace pycudadbg::gdb
