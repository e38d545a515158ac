#include "gdb/api/events.hpp"

#include <fmt/core.h>

#include <algorithm>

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
        throw refusal("the program has not started, so there is no stack", "set a breakpoint, then `continue`");
    return stack.frames[selected];
}

ThreadId View::thread_id() const { return gpu ? ThreadId{process.number, *gpu} : ThreadId{process.number, os_thread}; }

FrameId View::frame_id(std::size_t index) const {
    if (index >= stack.frames.size()) return {thread_id(), index, stack.frames.size()};
    return {thread_id(), index, stack.frames.size(), stack.frames[index].extent, stack.frames[index].python_frame};
}

std::size_t View::index_of(const FrameId& frame) const {
    const auto& frames = stack.frames;
    if (!frame.index || (frames.empty() && frame.index == 0)) return core::first_user_frame(stack);
    // A kernel's frames have no address to go by, and come before any that can change.
    if (frame.depth == frames.size() || (!frame.extent.end && !frame.python_frame)) {
        if (frame.index < frames.size()) return *frame.index;
        throw refusal(fmt::format("there is no frame {}", *frame.index), "`bt all` lists them");
    }
    const auto same = std::ranges::find_if(frames, [&](const core::Frame& each) {
        return each.extent == frame.extent && each.python_frame == frame.python_frame;
    });
    return same == frames.end() ? core::first_user_frame(stack) : static_cast<std::size_t>(same - frames.begin());
}

}  // namespace pycudadbg::gdb
