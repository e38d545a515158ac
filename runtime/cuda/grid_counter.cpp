#include "runtime/cuda/grid_counter.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <utility>

#include "runtime/cuda/graph_nodes.hpp"
#include "runtime/cuda/list.hpp"

namespace pycudadbg::runtime {
namespace {

constexpr const char* probe_source = R"(
.version 5.0
.target sm_60
.address_size 64
.visible .global .u64 last_grid_id;
.visible .entry pycudadbg_read_grid_id() {
    .reg .u64 id;
    mov.u64 id, %gridid;
    st.global.u64 [last_grid_id], id;
    ret;
}
)";

class Probe {
public:
    Probe() {
        static DriverFunction<Handle*, const char*> load{"cuModuleLoadData"};
        static DriverFunction<Handle*, Handle, const char*> find_kernel{"cuModuleGetFunction"};
        static DriverFunction<std::uint64_t*, std::size_t*, Handle, const char*> find_variable{"cuModuleGetGlobal_v2"};
        static DriverFunction<Handle*, unsigned> create_stream{"cuStreamCreate"};
        constexpr unsigned non_blocking = 1;
        is_ready_ = create_stream(&stream_, non_blocking) == cuda_success &&
                    load(&module_, probe_source) == cuda_success &&
                    find_kernel(&kernel_, module_, "pycudadbg_read_grid_id") == cuda_success &&
                    find_variable(&variable_, nullptr, module_, "last_grid_id") == cuda_success;
    }
    Probe(const Probe&) = delete;
    Probe& operator=(const Probe&) = delete;

    ~Probe() {
        static DriverFunction<Handle> destroy_stream{"cuStreamDestroy_v2"};
        static DriverFunction<Handle> unload{"cuModuleUnload"};
        if (stream_ != 0) destroy_stream(stream_);
        if (module_ != 0) unload(module_);
    }

    // 0 if it cannot be run.
    [[nodiscard]] std::uint64_t take_id() const {
        using Size = unsigned;
        static DriverFunction<Handle, Size, Size, Size, Size, Size, Size, Size, Handle, void**, void**> launch{
            "cuLaunchKernel"};
        static DriverFunction<void*, std::uint64_t, std::size_t, Handle> copy{"cuMemcpyDtoHAsync_v2"};
        static DriverFunction<Handle> synchronize{"cuStreamSynchronize"};
        std::uint64_t id = 0;
        const bool has_run =
            is_ready_ && launch(kernel_, 1, 1, 1, 1, 1, 1, 0, stream_, nullptr, nullptr) == cuda_success &&
            copy(&id, variable_, sizeof id, stream_) == cuda_success && synchronize(stream_) == cuda_success;
        return has_run ? id : 0;
    }

    // It takes an id or more for each kernel, and launches nothing. That tells a count of ids from one of launches.
    void instantiate_chain(unsigned kernels) const {
        static DriverFunction<Handle*, unsigned> create{"cuGraphCreate"};
        static DriverFunction<Handle*, Handle, const Handle*, std::size_t, const KernelNode*> add_kernel{
            "cuGraphAddKernelNode_v2"};
        static DriverFunction<Handle*, Handle, std::uint64_t> instantiate{"cuGraphInstantiateWithFlags"};
        static DriverFunction<Handle> destroy_executable{"cuGraphExecDestroy"};
        static DriverFunction<Handle> destroy{"cuGraphDestroy"};
        const KernelNode kernel{kernel_, {1, 1, 1}, {1, 1, 1}, 0, nullptr, nullptr, 0, 0};
        Handle graph = 0;
        Handle executable = 0;
        if (create(&graph, 0) != cuda_success) return;
        Handle last = 0;
        for (unsigned added = 0; added < kernels; ++added) {
            const Handle before = last;
            add_kernel(&last, graph, added == 0 ? nullptr : &before, added == 0 ? 0 : 1, &kernel);
        }
        if (instantiate(&executable, graph, 0) == cuda_success) destroy_executable(executable);
        destroy(graph);
    }

private:
    Handle stream_ = 0;
    Handle module_ = 0;
    Handle kernel_ = 0;
    std::uint64_t variable_ = 0;
    bool is_ready_ = false;
};

// The words that hold one of two values, in what the context points to and in what that points to. No size is known, so
// all is read in a way that cannot fault.
class WordSearch {
public:
    WordSearch(std::uint64_t context, std::uint64_t value) : value_(value) {
        constexpr std::size_t most_pages = 8192;
        starts_.add({context, 0});
        for (std::size_t next = 0; next < starts_.size && pages_read_ < most_pages; ++next) search(starts_.items[next]);
    }
    WordSearch(const WordSearch&) = delete;
    WordSearch& operator=(const WordSearch&) = delete;

    ~WordSearch() {
        starts_.clear();
        found_.clear();
        std::free(seen_);
    }

    // Drops those that have not kept step.
    void expect_last_id(std::uint64_t id) {
        const auto differs = [&](const GridCounter& counter) {
            std::uint64_t word = 0;
            return !read(reinterpret_cast<std::uintptr_t>(counter.word), std::span(&word, 1)) ||
                   word != id + counter.lead;
        };
        found_.size -= std::ranges::remove_if(found_, differs).size();
    }

    [[nodiscard]] GridCounter first() const { return found_.size == 0 ? GridCounter{} : *found_.begin(); }

private:
    struct Start {
        std::uint64_t address;
        int depth;
    };

    static bool read(std::uint64_t from, std::span<std::uint64_t> words) {
        const iovec ours{words.data(), words.size_bytes()};
        const iovec theirs{reinterpret_cast<void*>(from), words.size_bytes()};  // NOLINT(performance-no-int-to-ptr)
        return process_vm_readv(getpid(), &ours, 1, &theirs, 1, 0) > 0;
    }

    // False if it has been, as far as a table that forgets can tell.
    bool is_new(std::uint64_t page) {
        return seen_ != nullptr && std::exchange(seen_[page / processor::page_size % seen_size], page) != page;
    }

    void search(Start start) {
        constexpr std::array<std::uint64_t, 3> pages_at_depth = {16, 32, 2};
        constexpr std::size_t most_starts = 1U << 15U;
        constexpr std::uint64_t lowest_address = 1U << 20U;
        constexpr std::uint64_t highest_address = 1ULL << 47U;
        std::array<std::uint64_t, processor::page_size / sizeof(std::uint64_t)> words{};
        std::uint64_t page = start.address - start.address % processor::page_size;
        for (std::uint64_t left = pages_at_depth[start.depth]; left > 0; --left, page += processor::page_size) {
            if (!is_new(page)) continue;
            ++pages_read_;
            if (!read(page, words)) return;
            for (std::size_t index = 0; index < words.size(); ++index) {
                const std::uint64_t word = words[index];
                if (word - value_ <= 1)
                    found_.add(
                        {reinterpret_cast<const std::uint64_t*>(page) + index, word - value_});  // NOLINT(*-to-ptr)
                const bool may_point = lowest_address <= word && word < highest_address && word % sizeof word == 0;
                if (may_point && start.depth + 1U < pages_at_depth.size() && starts_.size < most_starts)
                    starts_.add({word, start.depth + 1});
            }
        }
    }

    static constexpr std::size_t seen_size = 1U << 15U;
    std::uint64_t value_;
    std::uint64_t* seen_ = static_cast<std::uint64_t*>(std::calloc(seen_size, sizeof(std::uint64_t)));
    std::size_t pages_read_ = 0;
    List<Start> starts_{};
    List<GridCounter> found_{};
};

}  // namespace

GridCounter find_grid_counter(std::uint64_t context) {
    constexpr unsigned enough_to_be_rare = 73;
    const Probe probe;
    if (probe.take_id() == 0) return {};
    probe.instantiate_chain(enough_to_be_rare);
    const std::uint64_t first_id = probe.take_id();
    if (first_id <= enough_to_be_rare) return {};
    WordSearch search(context, first_id);
    probe.instantiate_chain(2);
    const std::uint64_t second_id = probe.take_id();
    search.expect_last_id(second_id);
    return second_id > first_id + 1 ? search.first() : GridCounter{};
}

}  // namespace pycudadbg::runtime
