#include "core/cuda/freed_inputs.hpp"

#include <fmt/core.h>

#include "core/binary/function_name.hpp"
#include "core/cuda/allocation_map.hpp"

namespace pycudadbg::core {

std::optional<Finding> FreedInputWarnings::for_report(const protocol::GraphInputFreed& report, const CallLogReader& log,
                                                      const UserCode& user_code) {
    const auto replay = copy_from(log.raw().launches, report.replay);
    const auto node = copy_from(log.raw().graph_nodes, report.node);
    const auto freed = copy_from(log.raw().allocations.freed_others, report.allocation);
    if (!replay || !node || !freed) return std::nullopt;
    const auto stack = [&](call_log::InternId id) { return user_code.marked(log.python_stack(id)); };
    const Allocation allocation{
        {freed->start}, freed->size, freed->kind, stack(freed->made_by), stack(freed->freed_by)};
    if (is_kept_by_compiled_graphs(allocation.made)) return std::nullopt;

    const TextStyle style{.folder = user_code.project()};
    const auto at = [&](call_log::InternId id, std::string_view words) {
        const std::string line = users_line(stack(id), style);
        return line.empty() ? "" : fmt::format("{} at {}", words, line);
    };
    const std::string replayed = at(replay->stack, "");
    const std::string captured = at(node->launch.stack, ", captured");
    // A segment goes back to the driver after the tensor that was in it.
    if (!told_.insert(replayed + captured).second) return std::nullopt;
    return warning("cuda.graph-input-freed",
                   fmt::format("a CUDA graph is replayed{} with freed memory: {}{}{} was given {}", replayed,
                               short_symbol_name(log.interned(node->launch.kernel).value_or("a kernel")), captured,
                               captured.empty() ? "" : ",", describe(allocation, style)),
                   "keep the tensor for as long as the graph, and put new values into it with copy_()");
}

}  // namespace pycudadbg::core
