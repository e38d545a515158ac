#include "runtime/cuda/launch_queue.hpp"

#include <algorithm>
#include <array>
#include <ctime>
#include <utility>

#include "runtime/cuda/captures.hpp"
#include "runtime/cuda/entry_points.hpp"

namespace pycudadbg::runtime {
namespace {

// A queue takes about 1,000 small launches. Copies, events and large arguments need room too.
constexpr unsigned launches_in_batch = 64;
constexpr std::size_t most_batches_queued = 6;

struct Queue {
    std::uint64_t context = 0;
    std::uint64_t stream = 0;
    std::uint64_t context_id = 0;  // Unlike the handle, it changes when a reset destroys the events.
    unsigned launches = 0;
    std::array<std::uint64_t, most_batches_queued> batch_ends{};  // Events, the oldest first.
};

Queue& queue_of(std::uint64_t context, std::uint64_t stream) {
    static thread_local std::array<Queue, 8> queues;
    static thread_local std::size_t replaced = 0;
    for (Queue& queue : queues) {
        if (queue.context == context && queue.stream == stream) return queue;
    }
    Queue& queue = queues[replaced++ % queues.size()];
    queue.context = context;
    queue.stream = stream;
    queue.launches = 0;
    return queue;
}

// Not for ever, as the batch may be waiting for something that this thread has yet to do.
void wait_a_while_for(std::uint64_t event) {
    static DriverFunction<std::uint64_t> query{"cuEventQuery"};
    constexpr timespec pause{0, 50'000};
    constexpr int most_pauses = 20'000;
    for (int pauses = 0; pauses < most_pauses && query(event) == call_log::cuda_not_ready; ++pauses)
        nanosleep(&pause, nullptr);
}

void end_batch(Queue& queue) {
    static DriverFunction<std::uint64_t, std::uint64_t*> get_context_id{"cuCtxGetId"};
    static DriverFunction<std::uint64_t*, unsigned> create_event{"cuEventCreate"};
    static DriverFunction<std::uint64_t, std::uint64_t> record_event{"cuEventRecord"};
    constexpr unsigned without_timing = 2;

    std::uint64_t context_id = 0;
    if (get_context_id(0, &context_id) != cuda_success) return;
    if (std::exchange(queue.context_id, context_id) != context_id) queue.batch_ends = {};
    std::ranges::rotate(queue.batch_ends, queue.batch_ends.begin() + 1);
    std::uint64_t& event = queue.batch_ends.back();
    if (event != 0) wait_a_while_for(event);
    if (event != 0 || create_event(&event, without_timing) == cuda_success) record_event(event, queue.stream);
}

}  // namespace

void wait_for_room_in_queue(const call_log::Launch& launch, std::uint64_t stream) {
    static DriverFunction<int*> exchange_capture_mode{"cuThreadExchangeStreamCaptureMode"};
    constexpr int relaxed_mode = 2;

    Queue& queue = queue_of(launch.context, stream);
    queue.launches += launch.kind == call_log::Launch::Kind::graph ? launches_in_batch : 1;
    if (queue.launches < launches_in_batch) return;
    queue.launches = 0;
    int mode = relaxed_mode;  // Or a query would spoil another thread's capture.
    if (is_capturing(stream) || exchange_capture_mode(&mode) != cuda_success) return;
    end_batch(queue);
    exchange_capture_mode(&mode);
}

}  // namespace pycudadbg::runtime
