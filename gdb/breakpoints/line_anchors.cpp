#include "gdb/breakpoints/line_anchors.hpp"

#include "core/util/line_diff.hpp"

namespace pycudadbg::gdb {

void LineAnchors::add(const Breakpoint& breakpoint, const core::Path& folder) {
    const core::Path& tail = breakpoint.location.file;
    if (breakpoint.location.line == 0) return;
    if (!latest_.contains(tail)) latest_[tail].path = find_file(tail, folder);
    texts_[breakpoint.number] = read(tail).text;
}

// Empty if several files could be meant.
core::Path LineAnchors::find_file(const core::Path& tail, const core::Path& folder) {
    if (tail.is_absolute()) return tail;
    if (!project_files_.contains(tail.filename())) {
        project_files_.clear();
        for (const core::Path& file : user_code_.sources()) project_files_.emplace(file.filename(), file);
    }
    std::vector<core::Path> files;
    for (auto [at, end] = project_files_.equal_range(tail.filename()); at != end; ++at) {
        if (core::has_tail(at->second, tail)) files.push_back(at->second);
    }
    return files.size() == 1 ? files.front() : files.empty() ? folder / tail : core::Path();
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
    Source& source = latest_.at(tail);
    std::error_code missing;
    const auto written = std::filesystem::last_write_time(source.path, missing);
    if (std::exchange(source.written, written) == written) return source;
    auto lines = core::read_source_lines(source.path);
    source.text = lines ? std::make_shared<std::vector<std::string>>(std::move(*lines)) : nullptr;
    return source;
}

}  // namespace pycudadbg::gdb
