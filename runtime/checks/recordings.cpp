#include "runtime/checks/recordings.hpp"

#include "runtime/checks/gpu_scanner.hpp"
#include "runtime/checks/guarded.hpp"
#include "runtime/cuda/captures.hpp"
#include "runtime/cuda/check_hooks.hpp"
#include "runtime/cuda/graph_log.hpp"
#include "runtime/cuda/graph_nodes.hpp"
#include "runtime/cuda/list.hpp"
#include "runtime/cuda/work_log.hpp"

namespace pycudadbg::runtime {
namespace {

struct Recording {
    unsigned number = 0;
    std::uint64_t capture = 0;  // The driver's id.
    bool is_void = false;
    List<LoggedOperand> operands{};
    List<Operation> operations{};
};

struct RecordedGraph {
    Handle handle;  // The executable's.
    List<unsigned> recordings;
};

struct Recordings {
    static constexpr unsigned most = scan::Batch::most_recordings;

    unsigned made = 0;
    List<Recording> kept{};  // The newest replaces the oldest.
    HandleMap<RecordedGraph> graphs{};

    // Null if it has been replaced.
    [[nodiscard]] Recording* find(unsigned number) const {
        const std::size_t place = (number - 1) % most;
        return place < kept.size && kept.items[place].number == number ? &kept.items[place] : nullptr;
    }

    unsigned add(std::uint64_t capture) {
        const Recording added{++made, capture};
        if (Recording* oldest = made > most ? find(made - most) : nullptr) {
            oldest->operands.clear();
            oldest->operations.clear();
            *oldest = added;
        } else {
            kept.add(added);
        }
        return made;
    }
};

Guarded<Recordings> recordings;

List<unsigned> recordings_in(Handle graph) {
    List<unsigned> numbers{};
    for_each_node(graph, [&](Handle node, NodeType type) {
        KernelNode kernel{};
        if (type != NodeType::kernel || read_kernel_node(node, &kernel) != cuda_success ||
            !is_scan_kernel(kernel.launch().handle))
            return;
        const unsigned number = static_cast<const scan::Batch*>(kernel.parameters[0])->recording;
        if (std::ranges::count(numbers, number) == 0) numbers.add(number);
    });
    return numbers;
}

// A copy, as logging it may wait. Its lists no longer change.
struct ReplayedRecording {
    Recording recording;
    std::optional<std::uint64_t> base;
};

List<ReplayedRecording> recordings_to_replay(Handle executable) {
    List<ReplayedRecording> found{};
    const auto all = recordings.lock();
    const RecordedGraph* graph = all->graphs.find(executable);
    for (const unsigned number : graph != nullptr ? graph->recordings : List<unsigned>{}) {
        const Recording* recording = all->find(number);
        found.add({recording != nullptr ? *recording : Recording{.number = number, .is_void = true}, std::nullopt});
    }
    return found;
}

// Its kernels may now be given other tensors than its scans.
void void_recordings_in(Handle executable) {
    List<ReplayedRecording> found = recordings_to_replay(executable);
    for (const ReplayedRecording& each : found) void_recording(each.recording.number);
    found.clear();
}

void log_replayed(const ReplayedRecording& replayed, const call_log::Launch& replay, OperationLog& log) {
    const std::uint64_t first = log.operations.head;
    for (Operation operation : replayed.recording.operations) {
        operation.before.first += *replayed.base;
        operation.after.first += *replayed.base;
        operation.began_at = first;
        operation.thread = replay.thread;
        operation.graph = replay.graph;
        operation.replay = replay.index;
        operation.replay_stack = replay.stack != call_log::InternId{} ? replay.stack : replay.backward_caller;
        log.operations.add(operation);
    }
}

}  // namespace

unsigned recording_at(Place place) {
    static DriverFunction<Handle, int*, std::uint64_t*, void*, void*, void*, void*> ask_with_edges{
        "cuStreamGetCaptureInfo_v3"};
    static DriverFunction<Handle, int*, std::uint64_t*, void*, void*, void*> ask{"cuStreamGetCaptureInfo_v2"};
    constexpr unsigned most_under_way = 64;
    if (!place.is_gpu() || !is_capturing(place.stream)) return 0;
    int status = 0;
    std::uint64_t capture = 0;
    if (ask_with_edges(place.stream, &status, &capture, nullptr, nullptr, nullptr, nullptr) != cuda_success)
        ask(place.stream, &status, &capture, nullptr, nullptr, nullptr);
    const auto all = recordings.lock();
    for (unsigned number = all->made; number > 0 && all->made - number < most_under_way; --number) {
        if (const Recording* known = all->find(number); known != nullptr && known->capture == capture) return number;
    }
    return all->add(capture);
}

call_log::Span record_operands(std::span<const LoggedOperand> operands, unsigned recording) {
    const auto all = recordings.lock();
    Recording* own = all->find(recording);
    if (own == nullptr) return {};
    for (const LoggedOperand& operand : operands) own->operands.add(operand);
    return {own->operands.size - operands.size(), operands.size()};
}

void record_operation(const Operation& operation, unsigned recording) {
    const auto all = recordings.lock();
    if (Recording* own = all->find(recording)) own->operations.add(operation);
}

void void_recording(unsigned recording) {
    const auto all = recordings.lock();
    if (Recording* own = all->find(recording)) own->is_void = true;
}

void void_recordings_that_read(std::uint64_t start, std::uint64_t size) {
    const auto reads = [&](const LoggedOperand& each) { return each.operand.address - start < size; };
    const auto all = recordings.lock();
    for (Recording& recording : all->kept)
        recording.is_void = recording.is_void || std::ranges::any_of(recording.operands, reads);
}

void follow_recordings_in_graph(const EntryPoint& entry, const Arguments& arguments) {
    if (entry.role == Role::change_graph_node) return void_recordings_in(arguments[0]);
    const Handle executable = entry.role == Role::instantiate_graph ? *arguments.pointer<Handle>(0) : arguments[0];
    const auto numbers = entry.role == Role::destroy_executable ? List<unsigned>{} : recordings_in(arguments[1]);
    const auto all = recordings.lock();
    if (RecordedGraph* earlier = all->graphs.find(executable)) {
        earlier->recordings.clear();
        all->graphs.remove(*earlier);
    }
    if (numbers.size != 0) all->graphs.add({executable, numbers});
}

Outcome replay_with_recordings(const EntryPoint& entry, const Arguments& arguments, call_log::CallLog& log) {
    const std::uint64_t stream = stream_of(entry, arguments);
    if (is_capturing(stream)) return call_and_log_work(entry, arguments, log);
    OperationLog& operations = operations_in(log);
    const bool is_wanted = wanted_operation_log() != nullptr;
    List<ReplayedRecording> replayed = recordings_to_replay(arguments[0]);
    if (is_wanted && replayed.size == 0 && count_kernels_in(arguments[0]) > 0) ++operations.unchecked;
    for (auto& [recording, base] : replayed) {
        const bool fits = recording.operands.size <= operations.operands.size / 2 &&
                          recording.operations.size <= operations.operations.size / 2;
        if (is_wanted && fits && !recording.is_void)
            base = log_operands({recording.operands.items, recording.operands.size}, operations).first;
        if (!queue_base(recording.number, base, {context_of(stream), stream}, operations)) base.reset();
        if (is_wanted && !base) operations.unchecked += std::max<std::size_t>(recording.operations.size, 1);
    }
    const Outcome outcome = call_and_log_work(entry, arguments, log);
    const call_log::Launch* replay = log.launches.find(latest_launch_of_thread());
    for (const ReplayedRecording& each : replayed) {
        if (each.base && replay != nullptr && static_cast<int>(outcome.result) == cuda_success)
            log_replayed(each, *replay, operations);
    }
    replayed.clear();
    if (is_wanted) follow_up(operations);
    return outcome;
}

}  // namespace pycudadbg::runtime
