#pragma once

#include <map>

#include "gdb/api/job.hpp"

namespace pycudadbg::gdb {

// The frame that one front end is looking at. Each stop moves it to that stop's frame.
class Focus {
public:
    // With no process, it is on whichever the job has in view.
    Focus(const Job& job, std::optional<ProcessNumber> process) : job_(job), process_(process) {}

    [[nodiscard]] ProcessNumber process() const { return process_.value_or(job_.process_in_view()); }

    // The rest throw core::RequestError unless it is stopped.
    FrameId frame() { return place().frame; }
    // The one that was last in focus at this stop.
    std::optional<GpuThread> gpu_thread() { return place().gpu_thread; }
    void move_to(const FrameId& frame);

private:
    struct Place {
        int stop = 0;
        FrameId frame{};
        std::optional<GpuThread> gpu_thread{};
    };

    Place& place();

    const Job& job_;
    std::optional<ProcessNumber> process_;
    std::map<ProcessNumber, Place> places_;
};

}  // namespace pycudadbg::gdb
