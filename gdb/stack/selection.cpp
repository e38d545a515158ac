#include "gdb/stack/selection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

namespace pycudadbg::gdb {

using core::Frame;
using core::Language;

void Selection::start_at(ThreadNumber thread, const std::optional<GpuThread>& gpu) {
    last_gpu_thread_.reset();
    fault_.reset();
    ended_warp_.reset();
    show(thread, gpu);
}

void Selection::start_at_fault(ThreadNumber thread, const std::optional<GpuThread>& focus,
                               const core::KernelFault& fault, core::Blame& blame) {
    const auto named = focus && fault.place
                           ? threads_.try_select(GpuThread{focus->kernel, fault.place->block, fault.place->thread})
                           : std::nullopt;
    blame.is_thread_proved = blame.is_thread_proved && named;
    if (fault.kernel) stacks_.consult({*fault.kernel, blame.launch});
    start_at(thread, named ? named : focus);
}

void Selection::blame(Frame faulting_frame) {
    if (view_.gpu) fault_ = {*view_.gpu, faulting_frame};
    show_fault(std::move(faulting_frame));
}

void Selection::blame_ended_warp(core::Stack fault) {
    core::add_seam(fault,
                   fmt::format("the warp that faulted has ended; thread {} is now here", core::number(view_.thread)));
    ended_warp_ = {view_.thread, std::move(fault)};
    show(view_.thread, std::nullopt);
}

void Selection::show_fault(Frame faulting_frame) {
    auto& frames = view_.stack.frames;
    if (frames.empty()) return;
    // The debugger gives its file as the compiler was given it, and a frame's in full.
    const auto is_in_file = [&](const Frame& frame) { return core::has_tail(frame.file, faulting_frame.file); };
    if (const auto found = std::ranges::find_if(frames, is_in_file); found != frames.end())
        faulting_frame.file = found->file;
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

void Selection::select(const FrameId& frame) {
    if (frame.thread != view_.thread_id()) select_thread(frame.thread);
    view_.selected = view_.index_of(frame);
}

void Selection::select_thread(const ThreadId& thread) {
    if (const auto* gpu = std::get_if<GpuThread>(&thread.name)) return select_gpu_thread(*gpu, "");
    if (!target_.gpu_core().empty())
        throw not_possible("a GPU core file has no host threads", "`catch` keeps them in host.core, beside it");
    if (const auto* id = std::get_if<core::OsThreadId>(&thread.name)) {
        const auto number = threads_.find(*id);
        if (!number) throw not_found(fmt::format("there is no thread with the id {}", core::number(*id)));
        return show(*number, std::nullopt);
    }
    const auto number = std::get<ThreadNumber>(thread.name);
    if (std::ranges::count(threads_.all(), number) == 0)
        throw not_found(fmt::format("there is no thread {}", core::number(number)), "`info threads` lists them");
    show(number, std::nullopt);
}

void Selection::select_gpu_thread(std::optional<GpuThread> from, std::string_view coordinates) {
    if (from) {
        threads_.select(*from);
    } else {
        from = threads_.select_running_kernel();
    }
    if (!from) throw not_possible("no kernel is running under this debugger", "stop in a kernel first");
    show(view_.thread, (coordinates.empty() ? std::nullopt : threads_.switch_gpu_focus(coordinates)).value_or(*from));
}

std::optional<View> Selection::view_of_warp(const GpuThread& thread, const Frame& place) {
    if (!threads_.try_select(thread)) return std::nullopt;
    start_at(view_.thread, thread);
    if (auto& frames = view_.stack.frames; !frames.empty() && frames.front().function == place.function) {
        std::tie(frames.front().file, frames.front().line, frames.front().user) =
            std::tie(place.file, place.line, place.user);
        view_.selected = core::first_user_frame(view_.stack);
    }
    return view_;
}

void Selection::refresh() {
    if (view_.stack.frames.empty() || (view_.gpu && frame().language == Language::cuda)) return;
    read_again();
}

void Selection::make_host_frames_selectable() {
    const bool was_outline = std::exchange(under_kernels_, HostFrames::selectable) == HostFrames::outline;
    if (was_outline && view_.gpu && !view_.stack.frames.empty()) read_again();
}

void Selection::read_again() {
    const FrameId before = view_.frame_id();
    if (view_.gpu) threads_.select(*view_.gpu);
    show(view_.thread, view_.gpu);
    if (before.index < view_.stack.frames.size() || before.extent.end) view_.selected = view_.index_of(before);
}

void Selection::activate() {
    if (frame().language != Language::cuda) make_host_frames_selectable();
    const core::LibraryPointer library = frame().library;
    if (library && library->debug_info() != nullptr && !symbols_.has_debug_info_of(library)) {
        symbols_.load_in_full(library);
        refresh();
    }
    if (const auto native = debuggers_frame()) threads_.select(*native, view_.gpu);
}

std::optional<Frame> Selection::debuggers_frame() const {
    const auto outer = std::span(view_.stack.frames).subspan(view_.selected);
    const auto native =
        std::ranges::find_if(outer, [](const Frame& frame) { return frame.language != Language::python; });
    return native == outer.end() ? std::nullopt : std::optional(*native);
}

void Selection::show(ThreadNumber thread, const std::optional<GpuThread>& gpu) {
    view_.stack = gpu ? stacks_.of_kernel(under_kernels_) : stacks_.of(thread);
    if (!gpu && ended_warp_ && ended_warp_->first == thread)
        core::append(view_.stack, std::exchange(view_.stack, ended_warp_->second));
    stacks_.add_sources(view_.stack);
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
