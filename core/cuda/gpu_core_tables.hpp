// The format is that of cudacoredump.h in the CUDA toolkit. Each table is an ELF section, whose sh_link and sh_info
// name the table and the entry that it belongs to. Later drivers only add to the end of an entry.
#pragma once

#include <deque>
#include <set>

#include "core/binary/device_names.hpp"
#include "core/cuda/attribution.hpp"
#include "core/cuda/kernel_code.hpp"
#include "core/util/bytes.hpp"

namespace pycudadbg::core {

enum class CoreTable : std::uint32_t {
    registers = SHT_LOUSER + 5,
    code = SHT_LOUSER + 7,
    backtrace = SHT_LOUSER + 8,
    devices = SHT_LOUSER + 9,
    processors = SHT_LOUSER + 11,
    grids = SHT_LOUSER + 12,
    blocks = SHT_LOUSER + 13,
    warps = SHT_LOUSER + 14,
    lanes = SHT_LOUSER + 15,
    predicates = SHT_LOUSER + 17,
    parameters = SHT_LOUSER + 18,
    uniform_registers = SHT_LOUSER + 19,
};

struct DeviceEntry {
    std::array<std::uint64_t, 3> names;
    std::array<std::uint32_t, 8> unused;
    std::uint32_t major;
    std::uint32_t minor;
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
    std::array<std::uint64_t, 2> module_and_parent;
    std::uint64_t parameters_offset;
    std::array<std::uint32_t, 4> unused;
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

inline constexpr std::size_t lanes_in_warp = 32;

// A table is known by the number of its section.
class GpuCoreTables {
public:
    struct Grid {
        GridEntry entry{};
        std::optional<KernelIdentity> kernel;  // Nothing if its code is not there.
    };

    explicit GpuCoreTables(const Path& path);

    // Its table of contents is written last.
    [[nodiscard]] bool is_whole() const { return !sections_.empty(); }
    [[nodiscard]] std::uint64_t creation_time_ns() const;

    [[nodiscard]] std::vector<std::size_t> tables(CoreTable kind) const;
    [[nodiscard]] std::size_t parent_of(std::size_t table) const;
    // The table of this kind that belongs to an entry of another, or else an empty one.
    [[nodiscard]] std::size_t child_of(std::size_t table, std::size_t position, CoreTable kind) const;
    // The same for the entry that this table belongs to.
    [[nodiscard]] std::size_t sibling_of(std::size_t table, CoreTable kind) const;

    [[nodiscard]] std::string bytes_in(std::size_t table) const;

    template <class Entry>
    [[nodiscard]] std::vector<Entry> entries(std::size_t table) const {
        const std::uint64_t size = sections_[table].sh_entsize;
        const std::string bytes = bytes_in(table);
        std::vector<Entry> found;
        for (std::uint64_t at = 0; size >= word_size && size <= bytes.size() - at; at += size)
            found.push_back(first_of<Entry>(std::string_view(bytes).substr(at, size)));
        return found;
    }

    template <class Entry>
    [[nodiscard]] Entry parent_entry(std::size_t table) const {
        const Elf64_Shdr& parent = sections_[parent_of(table)];
        const std::uint64_t position = sections_[table].sh_info;
        if (parent.sh_entsize < word_size || position >= parent.sh_size / parent.sh_entsize) return {};
        return first_of<Entry>(read_range(file_, parent.sh_offset + position * parent.sh_entsize,
                                          std::min(parent.sh_entsize, sizeof(Entry))));
    }

    // These two take a table of processors, which stands for its GPU.
    std::optional<Grid> grid_with(std::uint64_t id, std::size_t processors);
    std::vector<GpuInstruction> instructions_around(std::uint64_t pc, std::size_t processors);

    [[nodiscard]] std::size_t processors_of_lanes(std::size_t lanes) const {
        return parent_of(parent_of(parent_of(lanes)));
    }

    // An empty one if there is none.
    const Cubin& code_at(std::uint64_t pc);
    // Innermost first.
    std::vector<Frame> frames_at(std::uint64_t pc) { return frames_in(code_at(pc), pc); }
    // The frames of the calls that a lane is in.
    std::vector<Frame> callers_of(std::size_t lanes, std::size_t position);

private:
    [[nodiscard]] std::array<std::size_t, 3> place_of(std::size_t table) const;

    Descriptor file_;
    std::vector<Elf64_Shdr> sections_;
    std::vector<std::size_t> by_parent_;
    std::deque<Cubin> code_;
    std::set<std::uint64_t> pcs_in_no_code_;
    Cubin no_code_{""};
};

}  // namespace pycudadbg::core
