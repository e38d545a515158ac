#pragma once

#include "core/cuda/call_log_reader.hpp"
#include "core/launch/launch.hpp"
#include "core/replay/todays_kernel.hpp"
#include "core/stack/user_code.hpp"

namespace pycudadbg::core {

// The project that it was captured in, if that is on this machine. Otherwise the one around `folder`.
UserCode user_code_for(const SavedCapture& capture, const Path& folder, std::vector<std::string> globs);

// A captured launch that is ready to be run again. That is done by the replayer, a small Python program of ours, so
// that a debugger meets it as it would any other.
class Replay {
public:
    // `surroundings` has no target. If it is to build first, today's kernel takes the place of the captured one.
    // Fails with a finding.
    Replay(CapturePointer capture, LaunchOptions surroundings, PrivateFolder& folder, const BuildListener& listener);

    struct Extras {
        int output = -1;  // The replayer's descriptor to which it is to write the buffers, after the launch.
        std::string_view sanitizer = {};  // The tool of compute-sanitizer's that it runs under, if any.
    };
    // For one run of the replayer.
    [[nodiscard]] LaunchOptions prepare_run(Extras extras) const;

    // Of the last run: nothing if the launch has ended, and otherwise the fault, or why it was not made.
    [[nodiscard]] std::optional<Finding> problem() const;
    // The same, or else what there is to say of its ending.
    [[nodiscard]] BuildEvent conclusion() const;

    [[nodiscard]] const SavedCapture& capture() const { return *capture_; }
    [[nodiscard]] bool is_rebuilt() const { return surroundings_.debug_build == DebugBuildUse::build_first; }
    // Today's module may lack a variable, or have given it another first value.
    [[nodiscard]] bool restores(const CapturedBuffer& buffer) const;

    [[nodiscard]] const LaunchOrigin& origin() const { return origin_; }
    [[nodiscard]] const DeviceFilePointer& rebuilt_file() const { return todays_.file; }  // It may be null.
    // The command that replays it again, with these options too.
    [[nodiscard]] std::string command_with(std::string_view options) const;

private:
    [[nodiscard]] bool compiles_with_triton() const { return is_rebuilt() && !capture_->launch.triton_kernel.empty(); }
    void choose_python();
    void build(PrivateFolder& folder, const BuildListener& listener);
    void find_origin();

    CapturePointer capture_;
    LaunchOptions surroundings_;
    Path plan_file_;
    Path result_file_;
    Path module_file_;
    TodaysKernel todays_;
    LaunchOrigin origin_;
};

}  // namespace pycudadbg::core
