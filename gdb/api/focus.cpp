#include "gdb/api/focus.hpp"

namespace pycudadbg::gdb {

void Focus::move_to(const FrameId& frame) {
    if (frame.thread.process != process()) return;
    Place& now = place();
    now.frame = frame;
    if (const auto* gpu = std::get_if<GpuThread>(&frame.thread.name)) now.gpu_thread = *gpu;
}

Focus::Place& Focus::place() {
    const auto stop = job_.stop_of(process());
    if (!stop) throw not_stopped();
    Place& known = places_[process()];
    if (known.stop == stop->number) return known;
    const auto* gpu = std::get_if<GpuThread>(&stop->frame.thread.name);
    return known = {stop->number, stop->frame, gpu != nullptr ? std::optional(*gpu) : std::nullopt};
}

}  // namespace pycudadbg::gdb
