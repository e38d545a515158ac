#include "gdb/stack/warp_survey.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "core/cuda/kernel_code.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::gdb {
namespace {

class WarpSurvey {
public:
    WarpSurvey(MiClient& debugger, Threads& threads, const core::UserCode& user_code)
        : debugger_(debugger), threads_(threads), user_code_(user_code) {}

    // Nothing if it waits for room on the GPU, and so has no warps yet.
    std::optional<SurveyedKernel> of_kernel(int kernel, const core::KernelIdentity& identity) {
        std::map<std::string, std::vector<GpuThread>> by_instruction;
        threads_.select_kernel(kernel);
        const int architecture = architecture_in_focus(debugger_.try_execute("-cuda-info-devices").results);
        const Reply reply = debugger_.try_execute(fmt::format("-cuda-info-warps kernel {}", kernel));
        for (const MiValue& row : reply.results["InfoCudaWarpsTable"]["body"].items) {
            if (row["kernel"].integer() != kernel) continue;
            by_instruction[row["active_physical_pc"].text].push_back(
                {kernel, core::parse_gpu_index(row["blockIdx"].text), core::parse_gpu_index(row["threadIdx"].text)});
        }
        for (const auto& [pc, warps] : by_instruction) add_warps(warps, architecture);
        std::vector<Group> groups;
        for (const auto& [line, group] : std::exchange(groups_, {})) groups.push_back(group);
        if (groups.empty()) return std::nullopt;
        const Group& sampled = *std::ranges::min_element(groups, {}, &Group::is_at_barrier);
        return SurveyedKernel{{identity, {groups.begin(), groups.end()}}, {sampled.first, sampled.place}};
    }

private:
    using Clock = std::chrono::steady_clock;

    struct Group : core::WarpGroup {
        GpuThread first;
    };

    // They are at one instruction. If that is in a library's function, each may have called it from another line.
    void add_warps(std::span<const GpuThread> warps, int architecture) {
        const std::vector<core::Frame> listed = frames_of(warps.front());
        if (listed.empty()) return;
        const std::uint64_t pc = listed.front().pc.value;
        const core::Cubin& code = code_at(pc);
        const auto barrier = core::barrier_behind(code, pc, architecture);
        // With -lineinfo, cuda-gdb has no frame for the line that an inlined function was called from.
        const core::Frame innermost =
            users_frame_in(code.function_at(pc).empty() ? listed : core::frames_in(code, barrier.value_or(pc)));
        const bool has_callers = listed.back().pc != listed.front().pc;
        for (; !innermost.user && has_callers && !warps.empty() && Clock::now() < deadline_; warps = warps.subspan(1)) {
            const core::Frame caller = users_frame_in(frames_of(warps.front()));
            add(caller.user ? caller : innermost, barrier.has_value(), warps.first(1));
        }
        if (!warps.empty()) add(innermost, barrier.has_value(), warps);
    }

    std::vector<core::Frame> frames_of(const GpuThread& thread) {
        return threads_.try_select(thread) ? kernel_frames(debugger_.try_execute("-stack-list-frames").results)
                                           : std::vector<core::Frame>{};
    }

    // Or else the innermost.
    [[nodiscard]] core::Frame users_frame_in(std::vector<core::Frame> frames) const {
        return core::users_frame(user_code_.marked({std::move(frames), {}}));
    }

    const core::Cubin& code_at(std::uint64_t pc) {
        const core::Path file = module_file_in(debugger_.try_console(fmt::format("info symbol {:#x}", pc)).output);
        if (!modules_.contains(file)) modules_.emplace(file, core::read_file(file).value_or(""));
        return modules_.at(file);
    }

    void add(const core::Frame& place, bool is_at_barrier, std::span<const GpuThread> warps) {
        const auto line = std::tuple(place.file, place.line, place.function, is_at_barrier);
        groups_.try_emplace(line, Group{{place, is_at_barrier}, warps.front()}).first->second.count += warps.size();
    }

    MiClient& debugger_;
    Threads& threads_;
    const core::UserCode& user_code_;
    Clock::time_point deadline_ = Clock::now() + std::chrono::seconds(2);
    std::map<core::Path, core::Cubin> modules_;
    std::map<std::tuple<core::Path, int, std::string, bool>, Group> groups_;
};

}  // namespace

std::vector<SurveyedKernel> survey_warps(MiClient& debugger, Threads& threads, const core::UserCode& user_code) {
    WarpSurvey survey(debugger, threads, user_code);
    std::vector<SurveyedKernel> kernels;
    for (const auto& [number, identity] : threads.running_kernels()) {
        if (auto kernel = survey.of_kernel(number, identity)) kernels.push_back(std::move(*kernel));
    }
    return kernels;
}

}  // namespace pycudadbg::gdb
