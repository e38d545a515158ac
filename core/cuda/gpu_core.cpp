#include "core/cuda/gpu_core.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/cuda/gpu_core_tables.hpp"
#include "core/cuda/gpu_signals.hpp"
#include "core/stack/merge.hpp"

namespace pycudadbg::core {
namespace {

std::string exception_name(std::uint32_t exception) {
    static const std::map<std::uint32_t, const char*> names = {{0, "Trap"},
                                                               {4, "Warp Illegal Instruction"},
                                                               {5, "Warp Out-of-range Address"},
                                                               {6, "Warp Misaligned Address"},
                                                               {7, "Warp Invalid Address Space"},
                                                               {8, "Warp Invalid PC"},
                                                               {9, "Warp Hardware Stack Overflow"},
                                                               {10, "Device Illegal Address"},
                                                               {12, "Warp Assert"},
                                                               {14, "Warp Illegal Address"},
                                                               {17, "Cluster Out-of-range Address"},
                                                               {18, "Cluster Target Block Not Present"},
                                                               {19, "Warp Stack Canary"},
                                                               {20, "Warp Tensor Memory Access Check"},
                                                               {21, "Warp Tensor Memory Leak"},
                                                               {22, "Warp Call Requires Newer Driver"},
                                                               {23, "Warp Misaligned PC"},
                                                               {24, "Warp PC Overflow"},
                                                               {25, "Warp Misaligned Register"},
                                                               {26, "Warp Illegal Instruction Encoding"},
                                                               {27, "Warp Illegal Instruction Parameter"},
                                                               {28, "Warp Out-of-range Register"},
                                                               {29, "Warp Illegal Constant Address Access"},
                                                               {30, "Warp MMU Fault"},
                                                               {31, "Warp Barrier Arrival Mismatch"},
                                                               {32, "Cluster Shared Memory Issue"},
                                                               {33, "Warp API Stack Error"},
                                                               {34, "Warp Block Not Present"},
                                                               {35, "Warp User Stack Overflow"},
                                                               {36, "Warp TMA Syscall Error"}};
    return names.contains(exception) ? names.at(exception) : fmt::format("GPU exception {}", exception);
}

class FaultFinder {
public:
    explicit FaultFinder(GpuCoreTables& core) : core_(core) {}

    std::optional<KernelFault> fault(const std::optional<GpuPlace>& wanted) {
        std::optional<Lane> at_trap;
        for (const std::size_t table : core_.tables(CoreTable::lanes)) {
            const auto warp = core_.parent_entry<WarpEntry>(table);
            const auto lanes = core_.entries<LaneEntry>(table);
            for (std::size_t i = 0; i < lanes.size(); ++i) {
                if (lanes[i].exception != 0 && (!wanted || wanted == place_of(table, lanes[i]))) {
                    if (auto fault = fault_in({table, i, lanes[i], warp})) return fault;
                    break;
                }
                const bool is_active = ((warp.active_lanes >> (lanes[i].number % 32)) & 1U) != 0;
                if (warp.is_at_trap != 0 && is_active && !at_trap) at_trap = {table, i, lanes[i], warp};
            }
        }
        for (const std::size_t table : core_.tables(CoreTable::processors)) {
            const auto processors = core_.entries<ProcessorEntry>(table);
            for (std::size_t i = 0; i < processors.size(); ++i) {
                if (processors[i].exception != 0) return fault_in(processors[i], table, i);
            }
        }
        return at_trap ? fault_in(*at_trap) : std::nullopt;
    }

private:
    struct Lane {
        std::size_t table;
        std::size_t position;
        LaneEntry entry;
        WarpEntry warp;
    };

    [[nodiscard]] GpuPlace place_of(std::size_t table, const LaneEntry& lane) const {
        return {core_.parent_entry<BlockEntry>(core_.parent_of(table)).index, lane.index};
    }

    static KernelFault fault_of_kind(std::uint32_t exception) {
        return {exception == 0 ? "SIGTRAP" : fmt::format("{}{}", gpu_signal_prefix, exception),
                exception_name(exception)};
    }

    KernelFault fault_in(const ProcessorEntry& processor, std::size_t table, std::size_t position) {
        KernelFault fault = fault_of_kind(processor.exception);
        // With no warp left to hold it up, the program can run on, and its waits succeed, until the driver has stopped
        // the GPU. The file is made after that: 0.3 s later at most, where that was measured.
        constexpr std::uint64_t longest_delay_ns = 2'000'000'000;
        fault.stop.waits_prove_until_ns = std::max(core_.creation_time_ns(), longest_delay_ns) - longest_delay_ns;
        if (processor.has_error_pc == 0) return fault;
        const std::uint64_t pc = processor.error_pc;
        fault.stack.frames = core_.frames_at(pc);
        fault.warp = code_of_warp(pc, pc, table);
        const std::string kernel = core_.code_at(pc).kernel_at(pc);
        if (kernel.empty()) return fault;
        fault.kernel = KernelIdentity{kernel};
        add_neighbour(*fault.kernel, pc, table, position);
        return fault;
    }

    // The grid that a processor holds is the one that faulted there, or a later one. The warps of a later one are
    // stopped within their first few instructions.
    void add_neighbour(KernelIdentity& kernel, std::uint64_t error_pc, std::size_t processors, std::size_t position) {
        const std::size_t table = core_.child_of(processors, position, CoreTable::blocks);
        const auto blocks = core_.entries<BlockEntry>(table);
        const auto grid = blocks.empty() ? std::nullopt : core_.grid_with(blocks.front().grid_id, processors);
        if (!grid) return;
        bool has_passed_fault = false;
        for (std::size_t block = 0; block < blocks.size(); ++block) {
            if (blocks[block].grid_id != grid->entry.id) return;
            const std::size_t warps = core_.child_of(table, block, CoreTable::warps);
            const std::size_t warp_count = core_.entries<WarpEntry>(warps).size();
            for (std::size_t warp = 0; warp < warp_count; ++warp) {
                const auto lanes = core_.entries<LaneEntry>(core_.child_of(warps, warp, CoreTable::lanes));
                has_passed_fault = has_passed_fault || (!lanes.empty() && lanes.front().pc > error_pc);
            }
        }
        const bool is_own = has_passed_fault && grid->kernel && grid->kernel->name == kernel.name;
        if (is_own) kernel = *grid->kernel;
        kernel.is_neighbours = is_own;
        kernel.latest_grid_id = grid->entry.id;
    }

    // The GPU blames a warp's slot, which the next block or grid may have taken by then.
    bool has_taken_place_of_culprit(const Lane& lane, const std::optional<GpuCoreTables::Grid>& grid) {
        if (lane.warp.has_error_pc == 0 || !is_about_address(fault_of_kind(lane.entry.exception).signal)) return false;
        const std::string kernel = core_.code_at(lane.warp.error_pc).kernel_at(lane.warp.error_pc);
        const bool is_other_kernel = grid && grid->kernel && !kernel.empty() && grid->kernel->name != kernel;
        if (is_other_kernel || (grid && lane.entry.pc == grid->entry.entry_pc)) return true;
        return is_short_of_fault(
            code_of_warp(lane.warp.error_pc, lane.entry.pc, core_.processors_of_lanes(lane.table)));
    }

    // Nothing if it is not the warp that faulted.
    std::optional<KernelFault> fault_in(const Lane& lane) {
        const auto block = core_.parent_entry<BlockEntry>(core_.parent_of(lane.table));
        const std::size_t processors = core_.processors_of_lanes(lane.table);
        const auto grid = core_.grid_with(block.grid_id, processors);
        if (has_taken_place_of_culprit(lane, grid)) return std::nullopt;
        KernelFault fault = fault_of_kind(lane.entry.exception);
        fault.place = {block.index, lane.entry.index};

        // A warp runs on for a while after a fault, and may have left the function.
        const std::uint64_t pc = lane.warp.has_error_pc != 0 ? lane.warp.error_pc : lane.entry.pc;
        auto& frames = fault.stack.frames = core_.frames_at(pc);
        if (core_.code_at(pc).function_at(pc) == core_.code_at(lane.entry.pc).function_at(lane.entry.pc))
            std::ranges::move(core_.callers_of(lane.table, lane.position), std::back_inserter(frames));

        if (lane.warp.has_error_pc != 0) {
            fault.warp = code_of_warp(pc, lane.entry.pc, processors);
            add_registers(lane, fault.warp);
            fault.warp.parameters_offset = grid ? grid->entry.parameters_offset : 0;
        }
        fault.kernel = grid ? grid->kernel : std::nullopt;
        const std::string kernel = fault.kernel ? short_name_of(*fault.kernel) : "";
        if (fault.kernel && std::ranges::count(frames, kernel, &Frame::function) == 0) {
            add_gap(fault.stack, "the calls that led here are not known");
            frames.push_back({.language = Language::cuda, .function = kernel});
        }
        return fault;
    }

    FaultedWarp code_of_warp(std::uint64_t error_pc, std::uint64_t pc, std::size_t processors) {
        const std::uint64_t start = core_.code_at(error_pc).code_around(error_pc).start;
        return {core_.instructions_around(error_pc, processors), (error_pc - start) / GpuInstruction::size,
                (pc - start) / GpuInstruction::size};
    }

    void add_registers(const Lane& lane, FaultedWarp& warp) const {
        const auto words_in = [this](std::size_t table) { return items_of<std::uint32_t>(core_.bytes_in(table)); };
        warp.uniform_registers = words_in(core_.sibling_of(lane.table, CoreTable::uniform_registers));
        const auto lanes = core_.entries<LaneEntry>(lane.table);
        for (std::size_t i = 0; i < std::min(lanes.size(), lanes_in_warp); ++i) {
            if (lanes[i].pc != lane.entry.pc) continue;
            warp.lanes.push_back({lanes[i].index, words_in(core_.child_of(lane.table, i, CoreTable::registers)),
                                  words_in(core_.child_of(lane.table, i, CoreTable::predicates))});
        }
    }

    GpuCoreTables& core_;
};

}  // namespace

bool is_whole_gpu_core(const Path& path) { return GpuCoreTables(path).is_whole(); }

KernelFault read_gpu_core(const Path& path, const std::optional<GpuPlace>& thread) {
    GpuCoreTables core(path);
    if (!core.is_whole()) {
        throw FatalError(
            error("core.unreadable",
                  fmt::format("the GPU core file {} is cut off before its table of contents", path.filename().string()),
                  "the disk was full, the copy is not whole, or the program ended as it was written; `catch "
                  "--sanitize` needs none"));
    }
    return FaultFinder(core).fault(thread).value_or(KernelFault{});
}

}  // namespace pycudadbg::core
