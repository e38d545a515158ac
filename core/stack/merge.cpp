#include "core/stack/merge.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/binary/generated_code.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

void add_python_frames(Stack& stack, const EvalLoop& loop, int thread) {
    for (const PythonFrame& frame : loop.frames) {
        stack.frames.push_back({.language = Language::python,
                                .function = frame.function,
                                .file = frame.file,
                                .line = frame.line,
                                .python_frame = frame.address,
                                .debugger_thread = thread});
    }
}

}  // namespace

std::size_t first_user_frame(const Stack& stack) {
    const auto found = std::ranges::find_if(stack.frames, &Frame::user);
    return found == stack.frames.end() ? 0 : static_cast<std::size_t>(found - stack.frames.begin());
}

Frame users_frame(const Stack& stack) { return stack.frames.empty() ? Frame{} : stack.frames[first_user_frame(stack)]; }

Frame bare_frame(const MachineFrame& machine) {
    return {.function = machine.library ? machine.library->function_at(machine.code()) : "",
            .library = machine.library,
            .library_path =
                machine.library ? machine.library->path() : Path(machine.is_generated ? generated_code_name : ""),
            .pc = machine.pc,
            .extent = machine.stack};
}

Stack merge(const ThreadFrames& thread) {
    Stack stack;
    const auto& loops = thread.python.loops;
    auto loop = loops.begin();
    const int number = thread.native.empty() ? 0 : thread.native.front().debugger_thread;
    bool omits = thread.omission.frames > 0;
    for (const Frame& frame : thread.native) {
        if (omits && frame.extent.begin == thread.omission.stack.end) {
            std::size_t count = thread.omission.frames;
            while (loop != loops.end() && thread.omission.stack.contains(loop->anchor)) count += loop++->frames.size();
            add_gap(stack, fmt::format("{} frames are left out", count));
            omits = false;
        }
        while (loop != loops.end() && frame.extent.contains(loop->anchor)) add_python_frames(stack, *loop++, number);
        stack.frames.push_back(frame);
    }

    if (!thread.native_complete) add_gap(stack, "the native stack cannot be followed further");
    if (loop != loops.end()) {
        add_gap(stack, "the Python frames below are on this thread, but their place among the others is not known");
        while (loop != loops.end()) add_python_frames(stack, *loop++, number);
    }
    if (!thread.python.complete) add_gap(stack, "some Python frames could not be read");
    return stack;
}

std::vector<Frame> traceback_in(std::span<const std::string> fields) {
    std::vector<Frame> frames;
    for (; fields.size() >= 3; fields = fields.subspan(3))
        frames.push_back({.language = Language::python,
                          .function = fields[0],
                          .file = fields[1],
                          .line = parse_number<int>(fields[2]).value_or(0)});
    return frames;
}

void append(Stack& inner, Stack outer) {
    for (Seam& seam : outer.seams) {
        seam.before_frame += inner.frames.size();
        inner.seams.push_back(std::move(seam));
    }
    std::ranges::move(outer.frames, std::back_inserter(inner.frames));
}

bool is_same_path(const Stack& one, const Stack& other) {
    return std::ranges::equal(one.frames, other.frames, [](const Frame& left, const Frame& right) {
        return left.line == right.line && left.function == right.function && left.file == right.file &&
               (!left.function.empty() || left.pc == right.pc);
    });
}

std::string path_in_users_terms(const Stack& stack) {
    std::string path;
    for (const Frame& frame : stack.frames) {
        if (frame.user || frame.language != Language::native)
            path += fmt::format("{} {}:{}\n", frame.function, frame.file.string(), frame.line);
    }
    return path;
}

void add_seam(Stack& stack, std::string text) { stack.seams.push_back({stack.frames.size(), std::move(text), false}); }
void add_gap(Stack& stack, std::string text) { stack.seams.push_back({stack.frames.size(), std::move(text), true}); }

}  // namespace pycudadbg::core
