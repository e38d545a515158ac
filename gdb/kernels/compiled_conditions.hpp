#pragma once

#include <deque>

#include "core/cuda/kernel_copy.hpp"
#include "core/process/event_loop.hpp"
#include "core/process/private_folder.hpp"
#include "gdb/api/events.hpp"
#include "gdb/kernels/condition_traps.hpp"
#include "gdb/kernels/device_places.hpp"

namespace pycudadbg::gdb {

// What has been compiled in one job, so that its processes and its restarts need not each compile it.
using CubinCache = std::map<std::string, std::string>;

// The variable through which a kernel that the program has compiled with this condition finds its trap.
std::string test_variable(const Breakpoint& breakpoint);

core::Finding refusal_of_condition(const Breakpoint& breakpoint, std::string_view reason);

// The conditions of one process's kernel breakpoints. Each is compiled into a copy of its kernel's module, or else is
// left to cuda-gdb, which tests it in one thread after another.
class CompiledConditions {
public:
    struct Parts {
        core::EventLoop& loop;
        core::PrivateFolder& folder;
        Breakpoints& breakpoints;
        const Listener& listener;
        CubinCache& cubins;
    };

    CompiledConditions(const Parts& parts, core::ProcessId pid, const core::Libraries& libraries);

    // Without the interposer, nothing could launch a copy.
    void enable() { is_enabled_ = true; }
    [[nodiscard]] core::Path copy_path_prefix();
    ConditionTraps& traps() { return traps_; }

    // Whether its launches are to have a copy. One that cannot be compiled at all has none, and never stops.
    [[nodiscard]] bool is_for_copies(const Breakpoint& breakpoint) const;
    // Whether cuda-gdb is to have no site for it on the GPU.
    [[nodiscard]] bool spares_debugger(const Breakpoint& breakpoint) const;
    // For a launch that has already begun. It lasts until a copy has the condition.
    void leave_to_debugger_for_now(const Breakpoint& breakpoint) { interim_.insert(breakpoint.number); }
    void leave_to_debugger(const Breakpoint& breakpoint, std::string reason);
    // These say once why cuda-gdb has it, if it has, and how long that takes for a launch of about this size.
    void tell_of_fallback(const Breakpoint& breakpoint);
    void tell_of_cost(const Breakpoint& breakpoint, std::uint64_t threads);

    struct Copy {
        std::uint32_t number = 0;
        core::DeviceFilePointer file;
        std::string target;
        std::map<int, std::string> conditions;  // By breakpoint.
        core::DeviceModule::Kernels kernels;    // Those that test any.
    };

    // Whether the file has all the copies that the breakpoints call for.
    [[nodiscard]] bool is_ready(const core::DeviceFilePointer& file, int gpu) const;
    // Null if it needs none.
    [[nodiscard]] const Copy* copy_of(const core::DeviceFilePointer& file, int gpu) const;
    // Makes it ready, and gives a finding for each condition that the compiler refuses. It runs the event loop.
    std::map<int, core::Finding> compile(const core::DeviceFilePointer& file, int gpu);
    // For a module from NVRTC. Gives the file, which can then be given conditions, and a copy that has none. It runs
    // the event loop, and throws core::CannotCompile.
    std::pair<core::DeviceFilePointer, std::uint32_t> add_debug_form(const core::DeviceFilePointer& original,
                                                                     core::NvrtcRecipe recipe, int gpu);
    void on_loaded(std::uint32_t copy, int result);

    // From a callback. cuda-gdb then has those conditions.
    void cancel_compiler() { is_cancelled_ = true; }

private:
    using Wanted = std::map<int, core::KernelCondition>;  // By breakpoint.

    [[nodiscard]] bool is_current(int breakpoint, const std::string& condition) const;
    [[nodiscard]] Wanted wanted_in(const core::DeviceFile& file, int gpu) const;
    void add_copy(const core::DeviceFilePointer& file, int gpu, const Wanted& wanted);
    core::KernelCopy link(const core::DeviceFilePointer& file, int gpu, const Wanted& wanted);
    std::uint32_t offer(Copy copy, core::KernelCopy linked);
    std::unique_ptr<core::ConditionCompiler> nvrtc_compiler(const core::NvrtcRecipe& recipe);
    void compile_or_sort_out(const core::DeviceFilePointer& file, int gpu, const Wanted& wanted,
                             std::map<int, core::Finding>& refusals);
    const std::string& cubin_for(const core::DeviceFile& file, int gpu,
                                 const std::vector<core::KernelCondition>& conditions);
    core::Answer run_compiler(const core::Command& command);

    struct Fallback {
        std::string condition;
        std::string reason;
        bool was_told = false;
        std::uint64_t threads_told = 0;
    };

    Parts parts_;
    core::ProcessId pid_;
    const core::Libraries& libraries_;
    ConditionTraps traps_;
    core::Path copy_path_prefix_;
    std::deque<Copy> copies_;
    std::map<core::DeviceFilePointer, core::DeviceFilePointer> originals_;  // Of the debug forms.
    std::map<int, Fallback> fallbacks_;                                     // By breakpoint.
    std::set<int> interim_;
    bool is_enabled_ = false;
    bool is_cancelled_ = false;
};

}  // namespace pycudadbg::gdb
