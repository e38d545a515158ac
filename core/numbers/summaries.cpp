#include "core/numbers/summaries.hpp"

#include "core/cuda/launch_numbers.hpp"

namespace pycudadbg::core {
namespace {

std::optional<RunningLaunch> last_launch_of(const CheckedOperation& operation, call_log::CallLog& log) {
    if (operation.launches == 0) return std::nullopt;
    if (operation.graph == 0) {
        const auto launch = copy_from(log.launches, operation.last_launch);
        return launch ? std::optional(RunningLaunch{{*launch, operation.last_launch}}) : std::nullopt;
    }
    std::optional<RunningLaunch> found;
    for_each_in(log.graph_nodes, [&](const call_log::GraphNode& node, std::uint64_t /*sequence*/) {
        if (node.launch.graph == operation.graph && node.launch.thread != 0 &&
            node.captured_at == operation.last_launch)
            found = RunningLaunch{{node.launch}, node};
    });
    return found;
}

}  // namespace

TensorSummary summary_of(const CheckedTensor& tensor) {
    const TensorType& type = *tensor.type;
    TensorSummary summary{tensor.argument, type.element.name, type.sizes, type.device};
    if (!tensor.tally) return summary;
    summary.nans = tensor.tally->nans.count * type.repeats();
    summary.infinities = tensor.tally->infinities.count * type.repeats();
    if (tensor.tally->greatest == 0 || type.element.kind != ElementType::Kind::floating) return summary;
    summary.least = number_text(type.element, scan::value_of_key(~tensor.tally->least_flipped));
    summary.greatest = number_text(type.element, scan::value_of_key(tensor.tally->greatest));
    return summary;
}

OperationPlace place_of(const CheckedOperation& operation, const OperationReader& reader) {
    const CheckedProcess& process = reader.process();
    OperationPlace place{operation.site->name, operation.kind == call_log::Operation::Kind::kernel,
                         operation.site->stack, reader.module_of(operation), operation.number};
    if (operation.graph != 0)
        place.graph = {.replayed = process.user_code.marked(process.log.python_stack(operation.replay_stack)),
                       .first_replay = operation.replay,
                       .last_replay = operation.replay,
                       .graph = operation.graph};
    return place;
}

std::string capture_command_for(const CheckedOperation& operation, const WatchedProcess& process) {
    const auto launch = last_launch_of(operation, process.log.raw());
    const auto symbol = launch ? process.log.interned(launch->kernel) : std::nullopt;
    if (!symbol) return {};
    Candidate candidate{.what = {},
                        .stack = process.user_code.marked(process.log.stack_of(*launch)),
                        .number = number_of(*launch, process.log, process.user_code)};
    if (operation.graph != 0)
        candidate.graph = {.first_replay = operation.replay, .last_replay = operation.replay, .graph = operation.graph};
    return capture_command_for(*symbol, candidate, process, operation.last_launch);
}

}  // namespace pycudadbg::core
