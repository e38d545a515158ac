// A crash, a GPU fault, a hang or a NaN, as `catch` reports it.
#pragma once

#include <optional>
#include <string>

#include "core/cuda/blame.hpp"
#include "core/cuda/running_kernel.hpp"
#include "core/stack/snapshot.hpp"
#include "core/util/json.hpp"

namespace pycudadbg::core {

struct BadNumber;

struct Incident {
    // The last three are for ranks.
    enum class Kind { signal, gpu_fault, hang, bad_number, exception, exit, terminated };

    Kind kind = Kind::signal;
    std::string signal{};
    std::string detail{};

    // The thread that it is about. For a GPU fault, the kernel and then what launched it.
    OsThreadId thread{};
    std::optional<GpuPlace> gpu{};
    Stack stack{};

    std::optional<KernelIdentity> kernel{};
    Blame blame{};                                                // For a hang, the launches that may be running.
    Stack noticed_at{};                                           // Where the program first heard of a GPU fault.
    std::optional<std::vector<RunningKernel>> running_kernels{};  // At a hang, if cuda-gdb could look.
    std::shared_ptr<const BadNumber> bad_number{};

    ProcessSnapshot process{};  // It has no threads if it had ended.
    int rank_count = 0;
    std::string host{};
    std::int64_t run_start_ns = 0;  // Of the `catch` that saw it.
    std::int64_t time_ns = 0;       // Since 1970.
    Path project{};
    std::string capture_command{};  // Empty unless it is known which launch faulted or hangs.
    Path evidence{};                // Empty if none could be kept.
};

struct IncidentShown {
    const Incident& incident;
    bool is_brief = false;  // Then a rank that was only ended gets one line.
};

Incident with_fault(Incident incident, KernelFault fault);
Incident with_fault(Incident incident, KernelFault fault, Blame blame);

// That of a GPU fault, and those of the launches that it may be about.
std::vector<Stack*> stacks_of_kernels_in(Incident& incident);

// The `stop` record of JSON output. A report has more, and every thread is kept apart from that.
Json stop_record(const Incident& incident);
Json report_json(const Incident& incident);
Json threads_json(const Incident& incident);

// Throws Json::exception if the shape is wrong.
Incident incident_from(const Json& report);

}  // namespace pycudadbg::core
