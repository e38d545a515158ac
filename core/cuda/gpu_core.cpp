// The format is that of cudacoredump.h in the CUDA toolkit. Each table is an ELF section, whose sh_link and sh_info
// name the table and the entry that it belongs to. Later drivers only add to the end of an entry.
#include "core/cuda/gpu_core.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <deque>
#include <set>

#include "core/binary/cubin.hpp"
#include "core/binary/function_name.hpp"
#include "core/cuda/gpu_signals.hpp"
#include "core/stack/merge.hpp"
#include "core/util/bytes.hpp"

namespace pycudadbg::core {
namespace {

enum class CoreTable : std::uint32_t {
    code = SHT_LOUSER + 7,
    backtrace = SHT_LOUSER + 8,
    processors = SHT_LOUSER + 11,
    grids = SHT_LOUSER + 12,
    blocks = SHT_LOUSER + 13,
    warps = SHT_LOUSER + 14,
    lanes = SHT_LOUSER + 15,
};

struct ProcessorEntry {
    std::array<std::uint32_t, 2> id;
    std::uint32_t exception;
    std::uint32_t has_error_pc;
    std::uint64_t error_pc;
};

struct GridEntry {
    std::uint64_t id;
    std::array<std::uint64_t, 2> handles;
    std::uint64_t entry_pc;
    std::array<std::uint64_t, 5> unused;
    call_log::Dimensions grid;
    call_log::Dimensions block;
};

struct BlockEntry {
    std::uint64_t grid_id;
    GpuIndex index;
};

struct WarpEntry {
    std::uint64_t error_pc;
    std::uint32_t id;
    std::uint32_t valid_lanes;
    std::uint32_t active_lanes;
    std::uint32_t is_at_trap;
    std::uint32_t has_error_pc;
};

struct LaneEntry {
    std::uint64_t pc;
    std::uint64_t physical_pc;
    std::uint32_t number;
    GpuIndex index;
    std::uint32_t exception;
};

struct CallEntry {
    std::uint64_t physical_return_address;
    std::uint64_t return_address;
    std::uint32_t level;
};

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

class GpuCore {
public:
    explicit GpuCore(const Path& path) : file_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
        const auto header = first_of<Elf64_Ehdr>(read_range(file_, 0, sizeof(Elf64_Ehdr)));
        std::uint64_t count = header.e_shnum;
        if (count == 0) count = first_of<Elf64_Shdr>(read_range(file_, header.e_shoff, sizeof(Elf64_Shdr))).sh_size;
        sections_ = items_of<Elf64_Shdr>(read_range(file_, header.e_shoff, count * sizeof(Elf64_Shdr)));
        if (sections_.size() != count) sections_.clear();
    }

    [[nodiscard]] bool is_whole() const { return !sections_.empty(); }

    std::optional<KernelFault> fault() {
        std::optional<Lane> at_trap;
        for (const std::size_t table : tables(CoreTable::lanes)) {
            const auto warp = parent_entry<WarpEntry>(table);
            const auto lanes = entries<LaneEntry>(table);
            for (std::size_t i = 0; i < lanes.size(); ++i) {
                if (lanes[i].exception != 0) return fault_in({table, i, lanes[i], warp});
                const bool is_active = ((warp.active_lanes >> (lanes[i].number % 32)) & 1U) != 0;
                if (warp.is_at_trap != 0 && is_active && !at_trap) at_trap = {table, i, lanes[i], warp};
            }
        }
        for (const std::size_t table : tables(CoreTable::processors)) {
            for (const ProcessorEntry& processor : entries<ProcessorEntry>(table)) {
                if (processor.exception != 0) return fault_in(processor);
            }
        }
        return at_trap ? std::optional(fault_in(*at_trap)) : std::nullopt;
    }

private:
    struct Lane {
        std::size_t table;
        std::size_t position;
        LaneEntry entry;
        WarpEntry warp;
    };

    static KernelFault fault_of_kind(std::uint32_t exception) {
        return {exception == 0 ? "SIGTRAP" : fmt::format("{}{}", gpu_signal_prefix, exception),
                exception_name(exception)};
    }

    KernelFault fault_in(const ProcessorEntry& processor) {
        KernelFault fault = fault_of_kind(processor.exception);
        // With no warp left to hold it up, the program can run on, and its waits succeed, until the driver has stopped
        // the GPU. The file is made after that: 0.3 s later at most, where that was measured.
        constexpr std::uint64_t longest_delay_ns = 2'000'000'000;
        fault.waits_prove_until_ns = std::max(creation_time_ns(), longest_delay_ns) - longest_delay_ns;
        if (processor.has_error_pc == 0) return fault;
        add_frames(fault.stack, processor.error_pc);
        if (const std::string kernel = code_at(processor.error_pc).kernel_at(processor.error_pc); !kernel.empty())
            fault.kernel = KernelIdentity{kernel};
        return fault;
    }

    KernelFault fault_in(const Lane& lane) {
        KernelFault fault = fault_of_kind(lane.entry.exception);
        const std::size_t warps = parent_of(lane.table);
        const auto block = parent_entry<BlockEntry>(warps);
        fault.place = {block.index, lane.entry.index};

        // A warp runs on for a while after a fault, and may have left the function.
        const std::uint64_t pc = lane.warp.has_error_pc != 0 ? lane.warp.error_pc : lane.entry.pc;
        add_frames(fault.stack, pc);
        if (code_at(pc).function_at(pc) == code_at(lane.entry.pc).function_at(lane.entry.pc)) {
            for (const CallEntry& call : calls_of(lane)) add_frames(fault.stack, call.return_address - 1);
        }
        const std::size_t processors = parent_of(parent_of(warps));
        for (const std::size_t table : tables(CoreTable::grids)) {
            if (sections_[table].sh_info != sections_[processors].sh_info) continue;  // It is another device's.
            for (const GridEntry& grid : entries<GridEntry>(table)) {
                const std::string name =
                    grid.id == block.grid_id ? code_at(grid.entry_pc).kernel_at(grid.entry_pc) : "";
                if (!name.empty()) fault.kernel = KernelIdentity{name, grid.grid, grid.block};
            }
        }
        const auto is_kernel = [&](const Frame& frame) {
            return frame.function == short_function_name(demangle(fault.kernel->name));
        };
        if (fault.kernel && std::ranges::none_of(fault.stack.frames, is_kernel)) {
            add_gap(fault.stack, "the calls that led here are not known");
            fault.stack.frames.push_back(
                {.language = Language::cuda, .function = short_function_name(demangle(fault.kernel->name))});
        }
        return fault;
    }

    [[nodiscard]] std::uint64_t creation_time_ns() const {
        struct statx status {};
        statx(file_.get(), "", AT_EMPTY_PATH, STATX_BTIME | STATX_MTIME, &status);
        const statx_timestamp time = (status.stx_mask & STATX_BTIME) != 0 ? status.stx_btime : status.stx_mtime;
        return time.tv_sec * 1'000'000'000ULL + time.tv_nsec;
    }

    // Innermost first.
    std::vector<CallEntry> calls_of(const Lane& lane) const {
        for (const std::size_t table : tables(CoreTable::backtrace)) {
            if (sections_[table].sh_link != lane.table || sections_[table].sh_info != lane.position) continue;
            auto calls = entries<CallEntry>(table);
            std::ranges::stable_sort(calls, {}, &CallEntry::level);
            return calls;
        }
        return {};
    }

    void add_frames(Stack& stack, std::uint64_t pc) {
        for (const DebugInfo::Place& place : code_at(pc).places_at(pc)) {
            stack.frames.push_back(
                {.language = Language::cuda,
                 .function = short_function_name(
                     demangle(place.inlined_function.empty() ? code_at(pc).function_at(pc) : place.inlined_function)),
                 .file = place.file,
                 .line = place.line,
                 .pc = {pc}});
        }
    }

    // An empty one if there is none.
    const Cubin& code_at(std::uint64_t pc) {
        const auto holds_it = [&](const Cubin& code) { return !code.function_at(pc).empty(); };
        if (const auto known = std::ranges::find_if(code_, holds_it); known != code_.end()) return *known;
        if (pcs_in_no_code_.contains(pc)) return no_code_;
        for (const std::size_t table : tables(CoreTable::code)) {
            Cubin code(read_range(file_, sections_[table].sh_offset, sections_[table].sh_size));
            if (holds_it(code)) return code_.emplace_back(std::move(code));
        }
        pcs_in_no_code_.insert(pc);
        return no_code_;
    }

    [[nodiscard]] std::vector<std::size_t> tables(CoreTable kind) const {
        std::vector<std::size_t> found;
        for (std::size_t i = 0; i < sections_.size(); ++i) {
            if (CoreTable{sections_[i].sh_type} == kind) found.push_back(i);
        }
        return found;
    }

    template <class Entry>
    [[nodiscard]] std::vector<Entry> entries(std::size_t table) const {
        const Elf64_Shdr& section = sections_[table];
        const std::string bytes = read_range(file_, section.sh_offset, section.sh_size);
        std::vector<Entry> found;
        for (std::uint64_t at = 0; section.sh_entsize >= word_size && section.sh_entsize <= bytes.size() - at;
             at += section.sh_entsize)
            found.push_back(first_of<Entry>(std::string_view(bytes).substr(at, section.sh_entsize)));
        return found;
    }

    [[nodiscard]] std::size_t parent_of(std::size_t table) const {
        return sections_[table].sh_link < sections_.size() ? sections_[table].sh_link : 0;
    }

    template <class Entry>
    [[nodiscard]] Entry parent_entry(std::size_t table) const {
        const Elf64_Shdr& parent = sections_[parent_of(table)];
        const std::uint64_t position = sections_[table].sh_info;
        if (parent.sh_entsize < word_size || position >= parent.sh_size / parent.sh_entsize) return {};
        return first_of<Entry>(read_range(file_, parent.sh_offset + position * parent.sh_entsize,
                                          std::min(parent.sh_entsize, sizeof(Entry))));
    }

    Descriptor file_;
    std::vector<Elf64_Shdr> sections_;
    std::deque<Cubin> code_;
    std::set<std::uint64_t> pcs_in_no_code_;
    Cubin no_code_{""};
};

}  // namespace

bool is_whole_gpu_core(const Path& path) { return GpuCore(path).is_whole(); }

KernelFault read_gpu_core(const Path& path) {
    GpuCore core(path);
    if (!core.is_whole()) {
        throw FatalError(
            error("core.unreadable",
                  fmt::format("the GPU core file {} is cut off before its table of contents", path.filename().string()),
                  "the disk was full, the copy is not whole, or the program ended as it was written; `catch "
                  "--sanitize` needs none"));
    }
    return core.fault().value_or(KernelFault{});
}

}  // namespace pycudadbg::core
