#include "gdb/api/events.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/process/proc.hpp"
#include "core/util/text.hpp"
#include "gdb/api/errors.hpp"

namespace pycudadbg::gdb {

std::string coordinates(const GpuThread& thread) {
    return fmt::format("kernel {} block {} thread {}", thread.kernel, core::join(thread.block, ","),
                       core::join(thread.thread, ","));
}

std::string describe(const ProcessLabel& label, core::ProcessId pid) {
    if (label.is_first && !label.rank) return {};
    return fmt::format("process {} ({}pid {})", core::number(label.number),
                       label.rank ? fmt::format("rank {}, ", *label.rank) : "", core::number(pid));
}

const core::Frame& View::frame() const {
    if (stack.frames.empty())
        throw not_possible("the program has not started, so there is no stack", "set a breakpoint, then `continue`");
    return stack.frames[selected];
}

std::optional<std::vector<std::string>> SourceShown::read() const {
    return lines ? *lines : core::read_source_lines(core::through_root(root, file));
}

std::optional<SourceShown> source_around(const View& view) {
    constexpr int context_lines = 2;
    if (view.stack.frames.empty()) return std::nullopt;
    const core::Frame& frame = view.frame();
    if ((!frame.file.is_absolute() && !frame.source) || frame.line == 0) return std::nullopt;
    return SourceShown{frame.file,  frame.line - context_lines, frame.line + context_lines, frame.line, view.root,
                       frame.source};
}

ThreadId View::thread_id() const { return gpu ? ThreadId{process.number, *gpu} : ThreadId{process.number, os_thread}; }

FrameId View::frame_id(std::size_t index) const {
    const auto& frames = stack.frames;
    if (index >= frames.size()) return {thread_id(), index, frames.size()};
    FrameId id{thread_id(), index, frames.size(), frames[index].extent, frames[index].python_frame};
    while (id.extent.end && ++index < frames.size() && frames[index].extent == id.extent) ++id.inlining;
    return id;
}

std::size_t View::index_of(const FrameId& frame) const {
    const auto& frames = stack.frames;
    if (!frame.index || (frames.empty() && frame.index == 0)) return core::first_user_frame(stack);
    // A kernel's frames have no address to go by, and come before any that can change.
    if (frame.depth == frames.size() || (!frame.extent.end && !frame.python_frame)) {
        if (frame.index < frames.size()) return *frame.index;
        throw not_found(fmt::format("there is no frame {}", *frame.index), "`bt all` lists them");
    }
    std::vector<std::size_t> same;
    for (std::size_t index = frames.size(); index-- > 0;) {
        if (frames[index].extent == frame.extent && frames[index].python_frame == frame.python_frame)
            same.push_back(index);
    }
    return same.empty() ? core::first_user_frame(stack) : same[std::min(frame.inlining, same.size() - 1)];
}

}  // namespace pycudadbg::gdb
