// Follows the processes that use the GPU, and explains a fault from the driver's core file or the sanitizer's log.
#pragma once

#include "core/crash/publisher.hpp"
#include "core/cuda/call_log_reader.hpp"
#include "core/cuda/freed_inputs.hpp"
#include "core/cuda/gpu_core_files.hpp"

namespace pycudadbg::core {

class GpuFaultWatch {
public:
    // Core files and the log are first written into `scratch`.
    GpuFaultWatch(Path scratch, const CatchOptions& options, const UserCode& user_code, Publisher& publisher,
                  const CatchListener& listener)
        : scratch_(std::move(scratch)),
          options_(options),
          user_code_(user_code),
          publisher_(publisher),
          listener_(listener) {}

    void prepare(WrappedProgram& program);

    // It is still to be answered. Null if the log cannot be had.
    std::shared_ptr<CallLogReader> on_call_log_offered(const RuntimeReport& report);
    void on_cuda_error(RuntimeReport report);
    void on_graph_input_freed(const RuntimeReport& report);

    // Explains first any fault that the process has had. Says whether the crash is only the abort that follows one.
    bool takes_crash(const RuntimeReport& report);

    [[nodiscard]] bool has_faulted(ProcessId pid) const;

    void look(bool has_ended);

    // Grows with each CUDA call that returns, in any process.
    [[nodiscard]] std::uint64_t progress() const;
    [[nodiscard]] Attribution unfinished_launches(ProcessId pid) const;
    // Empty unless it is known which launch it was. `kernel` is its symbol, or else its name.
    [[nodiscard]] std::string capture_command(ProcessId pid, const std::string& kernel, const Candidate& launch) const;

private:
    using Clock = std::chrono::steady_clock;

    struct GpuUser {
        std::shared_ptr<CallLogReader> shared;  // Null if it has reached the driver past the interposer.
        Incident blank;                         // Made while the process could be asked who it is.
        bool writes_core = true;
        int fault_result = 0;
        std::vector<RuntimeReport> held_threads{};
        Clock::time_point last_news{};  // Of the fault or its core.
        std::optional<std::uintmax_t> core_size{};
        bool is_explained = false;
        // The GPU stands still while its core is written, and then runs on for a while.
        std::vector<std::uint64_t> marks{};
        std::uintmax_t core_size_after_marks = 0;
    };

    [[nodiscard]] Path sanitizer_log() const { return scratch_ / "sanitizer.log"; }
    void meet_unknown_writers();
    void on_gpu_fault(GpuUser& user, RuntimeReport report) const;
    bool is_done_with(GpuUser& user, bool has_ended);
    void publish_fault(const GpuUser& user, KernelFault fault, bool is_alive, const std::map<std::string, Path>& files);
    KernelFault read_fault(const GpuUser& user, const Path& core);
    void explain_gpu_fault(GpuUser& user, bool is_alive);
    void explain_sanitizer_log();

    Path scratch_;
    const CatchOptions& options_;
    const UserCode& user_code_;
    Publisher& publisher_;
    const CatchListener& listener_;
    std::optional<GpuCoreFiles> cores_;  // Unless it sanitizes.
    std::map<ProcessId, GpuUser> users_;
    FreedInputWarnings freed_inputs_;
};

}  // namespace pycudadbg::core
