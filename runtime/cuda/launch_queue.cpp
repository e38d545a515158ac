#include "runtime/cuda/launch_queue.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <span>
#include <utility>

#include "runtime/cuda/captures.hpp"
#include "runtime/cuda/graph_log.hpp"
#include "runtime/cuda/launches.hpp"

namespace pycudadbg::runtime {
namespace {

// A stream's queue takes about 1,000 small launches.
constexpr unsigned calls_in_batch = 64;
constexpr std::size_t most_batches_queued = 6;

// Of one stream, whichever threads add to it.
struct Queue {
    std::atomic<std::uint64_t> key;
    std::atomic<unsigned> calls;  // In its newest batch.

    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;  // For the rest.
    std::uint64_t context_id = 0;  // Unlike the handle, it changes when a reset destroys the events.
    std::array<std::uint64_t, most_batches_queued> batch_ends{};  // Events, the oldest first.
    std::size_t batches_overdue = 0;
};

std::array<Queue, 256> queues;
std::atomic<std::size_t> queues_taken;

Queue& queue_of(std::uint64_t stream) {
    // Each context has its own default streams.
    const std::uint64_t key = stream_identity(stream) + (stream > per_thread_stream ? 0 : current_context());
    for (Queue& queue : std::span(queues).first(std::min(queues_taken.load(), queues.size()))) {
        if (queue.key == key) return queue;
    }
    Queue& queue = queues[queues_taken++ % queues.size()];
    queue.key = key;
    return queue;
}

// Not for ever, as the batch may be waiting for something that this thread has yet to do. While the GPU ends no batch,
// these waits come to a minute. By then the queue is full, and more would do no good. Where a hang is looked for, there
// is one wait, as each batch that is let in would look like progress.
void wait_for_batch(Queue& queue, std::uint64_t end, std::uint64_t only_wait) {
    static DriverFunction<std::uint64_t> query{"cuEventQuery"};
    constexpr timespec pause{0, 50'000};
    constexpr std::array<std::uint64_t, 11> seconds = {1, 1, 2, 4, 8, 8, 8, 8, 10, 10, 0};

    const std::uint64_t patience = only_wait == 0               ? seconds[queue.batches_overdue]
                                   : queue.batches_overdue == 0 ? only_wait
                                                                : 0;
    const std::uint64_t deadline = now_ns() + patience * 1'000'000'000;
    while (query(end) == call_log::cuda_not_ready) {
        if (now_ns() >= deadline) {
            queue.batches_overdue = std::min(queue.batches_overdue + 1, seconds.size() - 1);
            return;
        }
        nanosleep(&pause, nullptr);
    }
    queue.batches_overdue = 0;
}

void end_batch(Queue& queue, std::uint64_t stream, std::uint64_t only_wait) {
    static DriverFunction<std::uint64_t, std::uint64_t*> get_context_id{"cuCtxGetId"};
    static DriverFunction<std::uint64_t*, unsigned> create_event{"cuEventCreate"};
    static DriverFunction<std::uint64_t, std::uint64_t> record_event{"cuEventRecord"};
    constexpr unsigned without_timing = 2;

    std::uint64_t context_id = 0;
    if (get_context_id(0, &context_id) != cuda_success) return;
    if (std::exchange(queue.context_id, context_id) != context_id) queue.batch_ends = {};
    std::ranges::rotate(queue.batch_ends, queue.batch_ends.begin() + 1);
    std::uint64_t& event = queue.batch_ends.back();
    if (event != 0) wait_for_batch(queue, event, only_wait);
    if (event != 0 || create_event(&event, without_timing) == cuda_success) record_event(event, stream);
}

// In small launches.
unsigned room_to_keep_for(const EntryPoint& entry, const Arguments& arguments, const call_log::Settings& settings) {
    constexpr std::size_t least_for_graph = 4;
    const unsigned with_scans = settings.checks_operations ? 3 : 1;
    const bool may_attach = settings.debugs_kernels || settings.seconds_out_of_queue != 0;
    if (entry.role != Role::launch_graph)
        return may_attach && (launches_kernel(entry.role) || entry.role == Role::queue_work) ? with_scans : 0;
    if (may_attach) return calls_in_batch;
    return std::clamp<std::size_t>(count_kernels_in(arguments[0]), least_for_graph, calls_in_batch);
}

}  // namespace

void wait_for_room_in_queue(const EntryPoint& entry, const Arguments& arguments, const call_log::Settings& settings) {
    static DriverFunction<int*> exchange_capture_mode{"cuThreadExchangeStreamCaptureMode"};
    constexpr int relaxed_mode = 2;

    const unsigned room = room_to_keep_for(entry, arguments, settings);
    if (room == 0) return;
    const std::uint64_t stream = stream_of(entry, arguments);
    Queue& queue = queue_of(stream);
    const unsigned calls = queue.calls += room;
    if (calls < calls_in_batch) return;
    if (context_of(stream) != current_context()) return;  // Its events must be of its own context.

    pthread_mutex_lock(&queue.lock);
    int mode = relaxed_mode;  // Or a query would spoil another thread's capture.
    if (queue.calls >= calls_in_batch && !is_capturing(stream) && exchange_capture_mode(&mode) == cuda_success) {
        end_batch(queue, stream, settings.seconds_out_of_queue);
        exchange_capture_mode(&mode);
    }
    queue.calls = 0;
    pthread_mutex_unlock(&queue.lock);
}

}  // namespace pycudadbg::runtime
