#pragma once

#include "core/jit/jit_notes.hpp"
#include "core/launch/module_redirect.hpp"
#include "gdb/kernels/compiled_conditions.hpp"

namespace pycudadbg::gdb {

// By their names, the marks in the decorators of their kernels.
using FollowedSystems = std::map<std::string, std::vector<std::string>>;

// What the processes of a run share, for what they compile as they go.
struct JitContext {
    JitContext(const core::UserCode& user_code, core::PrivateFolder& folder, core::FindingSink report)
        : notes(user_code, folder, std::move(report)) {}

    core::JitNotes notes;
    bool builds_all = false;  // --build
    std::function<std::optional<core::RunTimeBuild>()> prepare_build = [] { return std::nullopt; };
};

// Tells one process's runtime/agent/jit which kernels to compile for debugging, and the user why a breakpoint in one
// cannot stop.
class JitOrders {
public:
    using Fields = std::vector<std::string>;
    struct Parts {
        JitContext& jit;
        Breakpoints& breakpoints;
        const Listener& listener;
        const core::UserCode& user_code;
        const core::Libraries& libraries;
        const CompiledConditions& conditions;
        core::ProcessId pid;
    };

    explicit JitOrders(const Parts& parts) : parts_(parts) {}

    void enable() { debugs_kernels_ = true; }  // For a process that cuda-gdb can come to.
    void set_stepping_in(bool is_stepping_in) { is_stepping_in_ = is_stepping_in; }
    [[nodiscard]] bool is_stepping_in() const { return is_stepping_in_; }

    // To a JitAsks. It may be called from the event loop's callbacks.
    Fields answer(core::OsThreadId thread, std::span<const std::string> question);
    // After a change to the breakpoints.
    void review();

    // Those whose kernels the program would compile again for a breakpoint.
    [[nodiscard]] FollowedSystems followed_systems() const;
    [[nodiscard]] bool may_have_kernels() const;
    // By its source text, for one in a Python file.
    [[nodiscard]] bool may_be_in_kernel(const Breakpoint& breakpoint) const;

    [[nodiscard]] bool is_timing(core::OsThreadId thread) const { return timing_.contains(thread); }
    [[nodiscard]] bool is_debugged(const std::string& kernel) const { return debugged_.contains(kernel); }
    void tell_of_passed_autotuning(const std::string& kernel);
    // For a kernel that is launched in its optimised form.
    void tell_of_optimized_launch(Breakpoint& breakpoint, const std::string& kernel, bool has_its_line);

    // For CUDA C++ that the program has compiled from text.
    [[nodiscard]] bool is_wanted(const std::string& source, const std::string& kernel);
    [[nodiscard]] std::string with_origins_marked(const std::string& source);
    void tell_of_failure(const std::string& kernel, std::string_view why);

private:
    struct PythonPlace {
        core::Path file;  // Empty if it is not found.
        bool is_in_string = false;
        std::string decorators{};
        std::string function{};
    };
    struct System : core::JitSystem {
        bool debugs_all = false;
    };

    Fields meet(core::JitSystem met);
    Fields orders_for(std::span<const std::string> functions);
    Fields build_extension(std::span<const std::string> fields);
    void refuse_condition(const std::string& variable, const std::string& reason);
    void note_unmarked(std::span<const std::string> fields);
    [[nodiscard]] const PythonPlace& place_of(const Breakpoint& breakpoint) const;
    [[nodiscard]] bool holds(const System& system, const Breakpoint& breakpoint) const;
    [[nodiscard]] std::vector<Breakpoint*> active_breakpoints() const;
    const core::JitNotes::PlacedSource& place(const std::string& source);
    [[nodiscard]] bool has_breakpoint(const std::string& source, const Breakpoint& breakpoint);
    std::optional<core::Finding> obstacle_to(const Breakpoint& breakpoint);
    std::optional<core::RunTimeBuild> prepare_build();
    void obstruct(Breakpoint& breakpoint, core::Finding finding);

    Parts parts_;
    std::vector<System> systems_;
    std::set<std::pair<core::Path, int>> compiled_away_;
    std::vector<std::string> optimized_extensions_;  // Their generated sources.
    std::map<std::string, std::set<int>> breakpoints_by_kernel_;
    std::set<core::OsThreadId> timing_;
    std::set<std::string> debugged_;  // Kernels, by the last orders.
    std::set<std::string> told_of_autotuning_;
    mutable std::map<std::pair<core::Path, int>, PythonPlace> places_;
    bool debugs_kernels_ = false;
    bool uses_nvrtc_ = false;
    bool is_stepping_in_ = false;
};

}  // namespace pycudadbg::gdb
