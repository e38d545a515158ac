#include "runtime/checks/regions.hpp"

#include "runtime/checks/guarded.hpp"
#include "runtime/checks/recordings.hpp"
#include "runtime/cuda/check_hooks.hpp"
#include "runtime/cuda/list.hpp"

namespace pycudadbg::runtime {
namespace {

using RegionKind = call_log::Allocation::Kind;

struct KnownChecksum {
    std::uint64_t content = 0;  // As from content_key.
    std::uint64_t operand = 0;
};

call_log::Counter checksums_epoch;

std::uint64_t content_key(const scan::Job& job) {
    return scan::mix(scan::mix(scan::mix(checksums_epoch, job.data), job.count), job.format.size);
}

struct Region {
    std::uint64_t start = 0;
    std::uint64_t size = 0;
    bool is_unwritten = true;
    Shape* shape = nullptr;  // Of the tensor that fills it, if that is known.
    KnownChecksum checksum{};
};

class SortedRegions {
public:
    void add(const Region& region) {
        remove(region.start);
        const std::size_t place = first_from(region.start) - list_.begin();
        list_.add(region);
        std::shift_right(list_.begin() + place, list_.end(), 1);
        if (place < list_.size) list_.items[place] = region;
    }

    void remove(std::uint64_t start) {
        Region* found = first_from(start);
        if (found == list_.end() || found->start != start) return;
        std::free(found->shape);
        std::shift_left(found, list_.end(), 1);
        --list_.size;
    }

    // Null if there is none.
    [[nodiscard]] Region* around(std::uint64_t address) const {
        Region* next = first_from(address + 1);
        return next != list_.begin() && address - next[-1].start < next[-1].size ? next - 1 : nullptr;
    }

    [[nodiscard]] bool has_any_in(const Region& outer) const {
        const Region* first = first_from(outer.start);
        return first != list_.end() && first->start - outer.start < outer.size;
    }

private:
    [[nodiscard]] Region* first_from(std::uint64_t start) const {
        return std::ranges::lower_bound(list_, start, {}, &Region::start);
    }

    List<Region> list_{};
};

struct Regions {
    SortedRegions blocks;
    SortedRegions of_driver;

    SortedRegions& of(RegionKind kind) { return kind == RegionKind::block ? blocks : of_driver; }

    [[nodiscard]] Region* around(std::uint64_t address) const {
        if (Region* block = blocks.around(address)) return block;
        Region* allocation = of_driver.around(address);
        return allocation == nullptr || blocks.has_any_in(*allocation) ? nullptr : allocation;
    }
};

Guarded<Regions> regions;

}  // namespace

// What is mapped may not be readable yet, and the CPU may be writing what is on the host.
void add_region(const call_log::Allocation& made) {
    if (made.kind != RegionKind::mapped && made.kind != RegionKind::host)
        regions.lock()->of(made.kind).add({made.start, made.size, made.kind != RegionKind::managed});
}

void remove_region(const call_log::Allocation& freed) {
    regions.lock()->of(freed.kind).remove(freed.start);
    const bool is_graphs_own = freed.kind == RegionKind::pooled && freed.was_made_in_capture;
    if (freed.kind != RegionKind::block && !is_graphs_own) void_recordings_that_read(freed.start, freed.size);
}

std::optional<FoundRegion> find_region(std::uint64_t address) {
    const auto all = regions.lock();
    const Region* region = all->around(address);
    if (region == nullptr) return std::nullopt;
    return FoundRegion{region->start, region->size, region->is_unwritten,
                       region->shape != nullptr ? *region->shape : Shape{}};
}

void describe_region(const Tensor& tensor, std::uint64_t storage, std::uint64_t storage_size) {
    const auto all = regions.lock();
    Region* region = all->around(storage);
    if (region == nullptr || region->start != storage || storage_size > region->size) return;
    const Shape& shape = tensor.shape;
    const bool fills_it =
        tensor.data == storage && count_elements(shape) * element_size_of(shape.scalar_type) == storage_size;
    if (region->shape != nullptr && (region->shape->scalar_type == shape.scalar_type || !fills_it)) return;
    if (region->shape == nullptr) region->shape = static_cast<Shape*>(std::malloc(sizeof(Shape)));
    if (region->shape != nullptr)
        *region->shape = fills_it ? shape : flat_shape(shape.scalar_type, shape.gpu, storage_size);
}

void note_written(std::uint64_t address) {
    const auto all = regions.lock();
    Region* region = all->around(address);
    if (region == nullptr) return;
    region->is_unwritten = false;
    region->checksum = {};
}

void note_checksum(const scan::Job& job, std::uint64_t operand) {
    const auto all = regions.lock();
    if (Region* region = job.is_dense ? all->around(job.data) : nullptr) region->checksum = {content_key(job), operand};
}

std::optional<std::uint64_t> operand_with_checksum(const scan::Job& job) {
    const auto all = regions.lock();
    const Region* region = job.is_dense ? all->around(job.data) : nullptr;
    return region != nullptr && region->checksum.content == content_key(job) ? std::optional(region->checksum.operand)
                                                                             : std::nullopt;
}

void forget_checksums() { ++checksums_epoch; }

}  // namespace pycudadbg::runtime
