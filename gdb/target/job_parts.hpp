#pragma once

#include "gdb/target/breakpoint_table.hpp"

namespace pycudadbg::gdb {

// What a Job owns, out of its front ends' sight.
struct JobParts {
    JobParts(core::EventLoop& loop, JobOptions options, Listener listener);

    void start(bool stops_at_start);
    void restart(std::optional<JobOptions> options);
    void conclude(const Exited& exited);

    Listener front_end;
    ExchangeLog log;
    core::UserCode user_code;
    BreakpointTable table;
    int stops_shown = 0;
    Run::Context context;
    std::unique_ptr<Run> run;
    core::EventLoop::Watch cancelling;
};

}  // namespace pycudadbg::gdb
