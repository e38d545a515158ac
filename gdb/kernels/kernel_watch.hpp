#pragma once

#include <deque>

#include "core/cuda/attribution.hpp"
#include "core/cuda/freed_inputs.hpp"
#include "core/replay/replay.hpp"
#include "gdb/kernels/debug_forms.hpp"
#include "gdb/kernels/nan_stops.hpp"

namespace pycudadbg::gdb {

// The launcher's side of one process's CUDA interposer. It knows which kernels hold a breakpoint, with no debugger, and
// tells the interposer what each needs.
class KernelWatch {
public:
    KernelWatch(const CompiledConditions::Parts& parts, core::ProcessId pid, const core::Libraries& libraries,
                const core::UserCode& user_code, JitContext& jit);

    // For a process that cuda-gdb can come to.
    void debug_kernels(bool blocks_launches);
    void record_blocks() { records_blocks_ = true; }
    // It must outlive this.
    void follow_replay(const core::Replay& replay);

    [[nodiscard]] const std::unique_ptr<core::CallLogReader>& call_log() const {
        return call_log_;
    }  // Null until it uses CUDA.
    [[nodiscard]] const JitOrders& jit_orders() const { return orders_; }
    CompiledConditions& conditions() { return conditions_; }
    NanStops& nan_stops() { return nan_stops_; }

    // It may be called from the event loop's callbacks. False if the report is still to be answered. Unless it
    // `may_wait`, a kernel whose condition has yet to be compiled is launched as it is.
    bool take(core::RuntimeReport& report, bool may_wait);
    void on_library_opened(const core::Library& library);

    // Whether the driver has said that it waits for a debugger.
    [[nodiscard]] bool has_fault() const { return has_fault_; }
    // cuda-gdb crashes as it attaches if the kernel has left no warp on the GPU.
    void tell_of_unseen_fault() const;

    // Compiles what launches are waiting for.
    [[nodiscard]] bool has_news() const { return !waiting_.empty(); }
    void advance();

    // After a change to the breakpoints. Throws core::RequestError for a new condition that does not compile.
    void sync(const std::map<int, core::KernelIdentity>& running);
    // The same for a change that cannot be refused, as when a temporary one has gone.
    void refresh();

    // Whether a launch could come that needs cuda-gdb.
    [[nodiscard]] bool may_stop_in_kernel() const;
    [[nodiscard]] bool has_breakpoint_in_kernel() const;  // That is known to be.
    [[nodiscard]] bool has_users_kernels() const;

    // For a `step` on the host, during which each launch of one of the user's kernels is told of before it is made.
    void set_stepping_in(bool is_stepping_in);
    // The debugger has been given the breakpoints for it, or soon will be.
    void note_due_launch(core::OsThreadId thread);
    std::set<core::OsThreadId> take_launching_threads() { return std::exchange(launching_threads_, {}); }
    // Where those kernels start, as the arguments of -break-insert.
    [[nodiscard]] const std::set<std::string>& kernel_starts() const { return kernel_starts_; }

    void set_gpu_debugger(bool is_there);
    [[nodiscard]] bool has_gpu_debugger() const { return has_gpu_debugger_; }
    // cuda-gdb stops the GPU with the host, so at a stop in C++ a tensor has its values only if every launch has
    // blocked.
    void choose_launches_to_block(bool is_stepping) const;
    [[nodiscard]] std::uint64_t count_debugged_launches() const;
    [[nodiscard]] std::uint64_t count_ends() const;  // Of waits and debugged launches.
    [[nodiscard]] bool needs_gpu_debugger();
    // Those that do not need cuda-gdb.
    void hold_launches(bool is_wanted) const;
    [[nodiscard]] bool is_launching() const { return call_log_ && call_log_->raw().launches_under_way != 0; }

private:
    void take_note_of(const core::RuntimeReport& report);
    void accept_call_log(const core::RuntimeReport& offer);
    // Nothing if a condition must first be compiled.
    std::optional<protocol::KernelVerdict> judge(const core::RuntimeReport& report);
    using Files = std::vector<core::DeviceFilePointer>;
    // With a debug form in place of its original. Nothing if that must first be compiled.
    std::optional<Files> files_for(const protocol::KernelMet& launch, const std::string& kernel, std::uint32_t& copy);
    void compile_for(const core::RuntimeReport& report);
    static bool is_in(Breakpoint& breakpoint, const Files& files, const std::string& kernel, int gpu);
    void note_start_of(const std::string& kernel, const Files& files, int gpu, protocol::KernelVerdict& verdict);
    [[nodiscard]] bool is_debug_form(const core::DeviceFile& file, const std::string& kernel, int gpu) const;
    void answer_of_jit(const core::RuntimeReport& report);
    void bind_in_running(Breakpoint& breakpoint, const std::map<int, core::KernelIdentity>& running);
    [[nodiscard]] Files known_files();
    [[nodiscard]] bool is_glue(core::Address launcher);
    void check_condition(const Breakpoint& breakpoint, const std::map<int, core::KernelIdentity>& running);
    void void_verdicts();
    [[nodiscard]] int gpu() const { return call_log_ ? call_log_->raw().architecture : 0; }

    CompiledConditions::Parts parts_;
    const core::Libraries& libraries_;
    const core::UserCode& user_code_;
    core::DeviceRegistry registry_;
    JitContext& jit_;
    CompiledConditions conditions_;
    JitOrders orders_;
    DebugForms forms_;
    std::set<std::string> kernel_starts_;
    std::set<core::OsThreadId> launching_threads_;
    std::unique_ptr<core::CallLogReader> call_log_;
    NanStops nan_stops_;
    std::deque<core::RuntimeReport> waiting_;
    std::map<int, std::string> synced_;  // The conditions of the breakpoints that may be in kernels.
    std::map<core::LibraryPointer, bool> is_glue_;
    core::FreedInputWarnings freed_inputs_;
    const core::LaunchOrigin* origin_ = nullptr;
    bool has_fault_ = false;
    bool has_explained_failed_launch_ = false;
    bool debugs_kernels_ = false;
    bool blocks_launches_ = false;
    bool records_blocks_ = false;
    bool has_gpu_debugger_ = false;
};

}  // namespace pycudadbg::gdb
