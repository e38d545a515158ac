// What is kept for each context: its count of grids, and the marks that tell how far each of its streams has come.
#pragma once

#include "runtime/cuda/entry_points.hpp"
#include "runtime/cuda/grid_counter.hpp"

namespace pycudadbg::runtime {

struct Context {
    // A stream has the word of the same index in the context's page of marks.
    struct Stream {
        std::atomic<std::uint64_t> handle;
        // Threads that share a stream may lose each other's changes, which only moves a mark.
        call_log::Counter debt;
        call_log::Counter kernels;  // A bit for each since its last mark, by a hash.
        call_log::Counter sites;
    };

    std::atomic<std::uint64_t> handle;
    int device = 0;
    GridCounter grids;
    std::uint64_t marks_on_gpu = 0;  // The address of its page. 0 if that could not be shared.
    std::array<Stream, call_log::marks_in_page> streams;

    [[nodiscard]] std::size_t index() const;
};

// Before work is given to it. Null if there are too many to follow.
Context* context_for_work(std::uint64_t handle, call_log::CallLog& log);

// After a call that may have destroyed one.
void forget_dead_contexts(const EntryPoint& entry, const Arguments& arguments);

void forget_parents_contexts();

// The ids that a context gives out from now on.
class GridIdWatch {
public:
    explicit GridIdWatch(const Context* context)
        : counter_(context == nullptr ? GridCounter{} : context->grids), first_(counter_.next_id()) {}

    [[nodiscard]] call_log::GridIds to_come() const { return {first_, ~std::uint64_t{0}}; }
    [[nodiscard]] call_log::GridIds so_far() const {
        const std::uint64_t next = counter_.next_id();
        return next > first_ ? call_log::GridIds{first_, next - 1} : call_log::GridIds{};
    }

private:
    GridCounter counter_;
    std::uint64_t first_;
};

}  // namespace pycudadbg::runtime
