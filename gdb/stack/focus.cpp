#include "gdb/stack/focus.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace pycudadbg::gdb {

using core::Frame;
using core::Language;

const Frame& Focus::frame() const {
    if (view_.stack.frames.empty()) {
        throw refusal("the program has not started, so there is no stack", "set a breakpoint, then `continue`");
    }
    return view_.stack.frames[view_.selected];
}

void Focus::start_at(ThreadNumber thread, const std::optional<GpuThread>& gpu) {
    last_gpu_thread_.reset();
    fault_.reset();
    show(thread, gpu);
}

void Focus::blame(Frame faulting_frame) {
    if (view_.gpu) fault_ = {*view_.gpu, faulting_frame};
    show_fault(std::move(faulting_frame));
}

void Focus::show_fault(Frame faulting_frame) {
    auto& frames = view_.stack.frames;
    if (frames.empty()) return;
    const auto same = std::ranges::find_if(frames, [&](const Frame& frame) {
        return frame.language == Language::cuda && frame.function == faulting_frame.function;
    });
    if (same == frames.begin()) {
        same->line = faulting_frame.line;
        if (!faulting_frame.file.empty()) same->file = faulting_frame.file;
        return;
    }
    // It has since returned from the function that faulted, or called another.
    if (same != frames.end()) faulting_frame.debugger_level = same->debugger_level;
    faulting_frame.user = frames[core::first_user_frame(view_.stack)].language == Language::cuda;
    core::Stack stack{.frames = {std::move(faulting_frame)}, .seams = {}};
    core::add_seam(stack, "the fault was there; by the time it was reported, the thread had moved on to here");
    core::append(stack, std::move(view_.stack));
    view_.stack = std::move(stack);
    view_.selected = core::first_user_frame(view_.stack);
}

void Focus::select_frame(std::size_t index) {
    if (index >= view_.stack.frames.size()) {
        throw refusal(fmt::format("there is no frame {}", index), "`bt all` lists them");
    }
    view_.selected = index;
}

void Focus::move(int frames) {
    const auto& all = view_.stack.frames;
    const std::ptrdiff_t direction = frames > 0 ? 1 : -1;
    const bool skips_glue = frame().user || std::ranges::any_of(all, &Frame::user);
    const std::size_t start = view_.selected;
    int remaining = std::abs(frames);
    for (auto at = static_cast<std::ptrdiff_t>(start) + direction; remaining > 0 && at >= 0 && at < std::ssize(all);
         at += direction) {
        if (skips_glue && at != 0 && !all[static_cast<std::size_t>(at)].user) continue;
        view_.selected = static_cast<std::size_t>(at);
        --remaining;
    }
    if (view_.selected != start) return;
    if (frames < 0) throw refusal("this is the innermost frame");
    throw refusal("there is no frame of yours above this one", "`bt all` lists the glue, and `frame N` selects it");
}

void Focus::select_thread(ThreadNumber thread) {
    if (!target_.gpu_core().empty())
        throw refusal("a GPU core file has no host threads", "`catch` keeps them in host.core, beside it");
    if (std::ranges::count(threads_.all(), thread) == 0) {
        throw refusal(fmt::format("there is no thread {}", core::number(thread)), "`info threads` lists them");
    }
    show(thread, std::nullopt);
}

void Focus::select_thread(core::OsThreadId thread) {
    const auto number = threads_.find(thread);
    if (!number) throw refusal(fmt::format("there is no thread with the id {}", core::number(thread)));
    show(*number, std::nullopt);
}

void Focus::switch_gpu_thread(std::string_view request) {
    // A request such as "thread 7" is relative to the GPU thread last in focus.
    if (last_gpu_thread_) {
        threads_.select(*last_gpu_thread_);
    } else {
        last_gpu_thread_ = threads_.select_running_kernel();
    }
    if (!last_gpu_thread_) throw refusal("no kernel is running under this debugger", "stop in a kernel first");
    show(view_.thread,
         (request.empty() ? std::nullopt : threads_.switch_gpu_focus(request)).value_or(*last_gpu_thread_));
}

void Focus::refresh() {
    if (view_.stack.frames.empty() || (view_.gpu && frame().language == Language::cuda)) return;
    read_again();
}

void Focus::make_host_frames_selectable() {
    const bool was_outline = std::exchange(under_kernels_, HostFrames::selectable) == HostFrames::outline;
    if (was_outline && view_.gpu && !view_.stack.frames.empty()) read_again();
}

void Focus::read_again() {
    const Frame before = frame();
    const std::size_t position = view_.selected;
    const std::size_t depth = view_.stack.frames.size();
    if (view_.gpu) threads_.select(*view_.gpu);
    show(view_.thread, view_.gpu);

    // New symbols can bring inlined frames, and so new numbers.
    const auto& frames = view_.stack.frames;
    const auto same = std::ranges::find_if(frames, [&](const Frame& frame) { return frame.extent == before.extent; });
    if (frames.size() == depth) {
        view_.selected = position;
    } else if (same != frames.end()) {
        view_.selected = static_cast<std::size_t>(same - frames.begin());
    }
}

void Focus::activate() {
    if (frame().language != Language::cuda) make_host_frames_selectable();
    const core::LibraryPointer library = frame().library;
    if (library && library->debug_info() != nullptr && !symbols_.has_debug_info_of(library)) {
        symbols_.load_in_full(library);
        refresh();
    }
    // For the debugger, a Python frame is the eval loop that runs it.
    const auto& frames = view_.stack.frames;
    const auto native = std::find_if(frames.begin() + static_cast<std::ptrdiff_t>(view_.selected), frames.end(),
                                     [](const Frame& frame) { return frame.language != Language::python; });
    if (native != frames.end()) threads_.select(*native, view_.gpu);
}

void Focus::restore_for_resume() {
    if (last_gpu_thread_) threads_.select(*last_gpu_thread_);
}

void Focus::show(ThreadNumber thread, const std::optional<GpuThread>& gpu) {
    view_.stack = gpu ? stacks_.of_kernel(under_kernels_) : stacks_.of(thread);
    view_.gpu = gpu;
    view_.selected = core::first_user_frame(view_.stack);
    if (gpu) last_gpu_thread_ = gpu;
    if (fault_ && fault_->thread == gpu) show_fault(fault_->frame);

    const auto host =
        std::ranges::find_if(view_.stack.frames, [](const Frame& frame) { return frame.debugger_thread != 0; });
    view_.thread = host == view_.stack.frames.end() ? thread : ThreadNumber{host->debugger_thread};
    if (target_.gpu_core().empty()) view_.os_thread = threads_.identity(view_.thread).id;
}

}  // namespace pycudadbg::gdb
