#include "runtime/cuda/graph_shape.hpp"

namespace pycudadbg::runtime {

void GraphShape::add(Handle node, NodeType type) {
    static DriverFunction<Handle, Handle*, void*, std::size_t*> list_dependencies{"cuGraphNodeGetDependencies_v2"};
    constexpr std::size_t most_dependencies = 64;
    std::array<Handle, most_dependencies> before{};
    std::array<std::uint64_t, most_dependencies> edges{};
    std::size_t count = before.size();
    const bool is_told =
        list_dependencies(node, before.data(), edges.data(), &count) == cuda_success && count < before.size();
    const std::reverse_iterator newest(nodes_.end());
    const std::reverse_iterator oldest(nodes_.begin());
    const auto is_earlier = [&](Handle other) { return std::find(newest, oldest, other) != oldest; };

    hides_kernels_ = hides_kernels_ || type == NodeType::conditional;
    has_only_kernels_ = has_only_kernels_ && type == NodeType::kernel;
    is_ordered_ = is_ordered_ && is_told && !hides_kernels_ && type != NodeType::child_graph &&
                  std::ranges::all_of(std::span(before).first(count), is_earlier);
    is_chain_ = is_chain_ && is_ordered_ && (newest == oldest || (count == 1 && before[0] == *newest));
    nodes_.add(node);
}

void GraphShape::describe(call_log::GraphNode& node, call_log::GridIds ids) const {
    node.graph_hides_kernels = hides_kernels_;
    node.graph_is_chain = is_chain_;
    const std::uint64_t taken = ids.last - ids.first + 1;
    if (!ids.are_known() || !is_ordered_ || taken < node.kernels) return;
    const auto spare = static_cast<std::uint32_t>(taken - node.kernels);
    node.least_ids_before = node.position + (is_chain_ && has_only_kernels_ && spare == 1 ? 1 : 0);
    node.most_ids_before = node.position + spare;
}

}  // namespace pycudadbg::runtime
