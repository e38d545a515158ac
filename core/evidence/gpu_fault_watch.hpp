// Follows the processes that use the GPU, and explains a fault from the driver's core file or the sanitizer's log.
#pragma once

#include "core/evidence/publisher.hpp"
#include "core/evidence/shared_record.hpp"

namespace pycudadbg::core {

class GpuFaultWatch {
public:
    // Core files and the log are first written into `scratch`.
    GpuFaultWatch(Path scratch, bool sanitizes, Publisher& publisher, const CatchListener& listener)
        : scratch_(std::move(scratch)), sanitizes_(sanitizes), publisher_(publisher), listener_(listener) {}

    void prepare(Launch& launch) const;

    void on_record_offered(RuntimeReport& report);
    void on_cuda_error(RuntimeReport report);

    // The driver aborts after a fault. Says whether this crash is such an end, and if so deals with it.
    bool takes_crash(RuntimeReport& report);

    void look(bool has_ended);

    // Grows with each CUDA call that returns, in any process.
    [[nodiscard]] std::uint64_t progress() const;
    [[nodiscard]] Attribution unfinished_launches(ProcessId pid) const;

private:
    using Clock = std::chrono::steady_clock;

    struct GpuUser {
        std::unique_ptr<SharedRecord> shared;  // Null if it has reached the driver past the interposer.
        Incident blank;                        // Made while the process could be asked who it is.
        int fault_result = 0;
        std::vector<RuntimeReport> held_threads{};
        Clock::time_point last_news{};  // Of the fault or its core.
        std::optional<std::uintmax_t> core_size{};
        bool is_explained = false;
    };

    [[nodiscard]] Path sanitizer_log() const { return scratch_ / "sanitizer.log"; }
    [[nodiscard]] Path gpu_core_of(ProcessId pid) const;
    void ask_for_gpu_cores(Environment& environment) const;
    void on_gpu_fault(GpuUser& user, RuntimeReport report) const;
    bool is_done_with(GpuUser& user, bool has_ended);
    static Incident gpu_incident(const GpuUser& user, KernelFault fault);
    void explain_gpu_fault(GpuUser& user, Capture captured);
    void explain_sanitizer_log();

    Path scratch_;
    bool sanitizes_;
    Publisher& publisher_;
    const CatchListener& listener_;
    std::map<ProcessId, GpuUser> users_;
};

}  // namespace pycudadbg::core
