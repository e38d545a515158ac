#include "core/cuda/gpu_core_tables.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <numeric>

namespace pycudadbg::core {

GpuCoreTables::GpuCoreTables(const Path& path) : file_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    const auto header = first_of<Elf64_Ehdr>(read_range(file_, 0, sizeof(Elf64_Ehdr)));
    std::uint64_t count = header.e_shnum;
    if (count == 0) count = first_of<Elf64_Shdr>(read_range(file_, header.e_shoff, sizeof(Elf64_Shdr))).sh_size;
    sections_ = items_of<Elf64_Shdr>(read_range(file_, header.e_shoff, count * sizeof(Elf64_Shdr)));
    if (sections_.size() != count) sections_.clear();
    if (is_whole()) sections_.front() = {};  // It stands for a table that is missing.
    by_parent_.resize(sections_.size());
    std::iota(by_parent_.begin(), by_parent_.end(), 0);
    std::ranges::sort(by_parent_, {}, std::bind_front(&GpuCoreTables::place_of, this));
}

std::uint64_t GpuCoreTables::creation_time_ns() const {
    struct statx status {};
    statx(file_.get(), "", AT_EMPTY_PATH, STATX_BTIME | STATX_MTIME, &status);
    const statx_timestamp time = (status.stx_mask & STATX_BTIME) != 0 ? status.stx_btime : status.stx_mtime;
    return time.tv_sec * 1'000'000'000ULL + time.tv_nsec;
}

std::vector<std::size_t> GpuCoreTables::tables(CoreTable kind) const {
    std::vector<std::size_t> found;
    for (std::size_t i = 0; i < sections_.size(); ++i) {
        if (CoreTable{sections_[i].sh_type} == kind) found.push_back(i);
    }
    return found;
}

std::size_t GpuCoreTables::parent_of(std::size_t table) const {
    return sections_[table].sh_link < sections_.size() ? sections_[table].sh_link : 0;
}

std::array<std::size_t, 3> GpuCoreTables::place_of(std::size_t table) const {
    return {sections_[table].sh_link, sections_[table].sh_info, sections_[table].sh_type};
}

std::size_t GpuCoreTables::child_of(std::size_t table, std::size_t position, CoreTable kind) const {
    const std::array place = {table, position, static_cast<std::size_t>(kind)};
    const auto child = std::ranges::lower_bound(by_parent_, place, {}, std::bind_front(&GpuCoreTables::place_of, this));
    return child != by_parent_.end() && place_of(*child) == place ? *child : 0;
}

std::size_t GpuCoreTables::sibling_of(std::size_t table, CoreTable kind) const {
    return child_of(parent_of(table), sections_[table].sh_info, kind);
}

std::string GpuCoreTables::bytes_in(std::size_t table) const {
    return read_range(file_, sections_[table].sh_offset, sections_[table].sh_size);
}

std::optional<GpuCoreTables::Grid> GpuCoreTables::grid_with(std::uint64_t id, std::size_t processors) {
    const std::size_t table = sibling_of(processors, CoreTable::grids);
    const auto grids = entries<GridEntry>(table);
    const auto grid = std::ranges::find(grids, id, &GridEntry::id);
    if (grid == grids.end()) return std::nullopt;
    const std::string name = code_at(grid->entry_pc).kernel_at(grid->entry_pc);
    if (name.empty()) return Grid{*grid, std::nullopt};
    const std::string parameters = bytes_in(child_of(table, grid - grids.begin(), CoreTable::parameters));
    return Grid{*grid, KernelIdentity{name, grid->grid, grid->block, grid->id, parameters}};
}

std::vector<GpuInstruction> GpuCoreTables::instructions_around(std::uint64_t pc, std::size_t processors) {
    const auto device = parent_entry<DeviceEntry>(processors);
    return instructions_of(code_at(pc), pc, static_cast<int>(device.major * 10 + device.minor));
}

const Cubin& GpuCoreTables::code_at(std::uint64_t pc) {
    const auto holds_it = [&](const Cubin& code) { return !code.function_at(pc).empty(); };
    if (const auto known = std::ranges::find_if(code_, holds_it); known != code_.end()) return *known;
    if (pcs_in_no_code_.contains(pc)) return no_code_;
    for (const std::size_t table : tables(CoreTable::code)) {
        Cubin code(bytes_in(table));
        if (holds_it(code)) return code_.emplace_back(std::move(code));
    }
    pcs_in_no_code_.insert(pc);
    return no_code_;
}

std::vector<Frame> GpuCoreTables::callers_of(std::size_t lanes, std::size_t position) {
    auto calls = entries<CallEntry>(child_of(lanes, position, CoreTable::backtrace));
    std::ranges::stable_sort(calls, {}, &CallEntry::level);
    std::vector<Frame> frames;
    for (const CallEntry& call : calls)
        std::ranges::move(frames_at(call.return_address - 1), std::back_inserter(frames));
    return frames;
}

}  // namespace pycudadbg::core
