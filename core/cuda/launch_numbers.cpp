#include "core/cuda/launch_numbers.hpp"

#include <algorithm>
#include <map>

namespace pycudadbg::core {
namespace {

using call_log::InternId;

class LineCount {
public:
    LineCount(const call_log::Launch& launch, const CallLogReader& log, const UserCode& user_code)
        : log_(log), user_code_(user_code), kernel_(log.interned(launch.kernel)), line_(line_of(launch)) {}

    void add(const call_log::Launch& launch, std::uint64_t count = 1) {
        const auto [verdict, is_new] = is_alike_.try_emplace({launch.kernel, launch.stack, launch.backward_caller});
        if (is_new) verdict->second = is_alike(launch);
        if (verdict->second) count_ += count;
    }

    [[nodiscard]] std::optional<std::uint64_t> result() const {
        return is_sure_ && kernel_ && line_ && line_->second > 0 ? std::optional(count_) : std::nullopt;
    }

private:
    using Line = std::pair<Path, int>;

    bool is_alike(const call_log::Launch& launch) {
        const auto kernel = log_.interned(launch.kernel);
        if (kernel && kernel != kernel_) return false;
        const auto line = line_of(launch);
        if (!line || (!kernel && line == line_)) is_sure_ = false;
        return line == line_;
    }

    // Nothing if the record has lost it.
    [[nodiscard]] std::optional<Line> line_of(const call_log::Launch& launch) const {
        if (launch.stack == InternId{} && launch.backward_caller == InternId{}) return Line{};
        const Stack stack = user_code_.marked(log_.stack_of(launch));
        const bool has_users = std::ranges::any_of(stack.frames, &Frame::user);
        if (stack.frames.empty() || (!has_users && std::ranges::any_of(stack.seams, &Seam::is_gap)))
            return std::nullopt;
        const Frame frame = users_frame(stack);
        return Line{frame.file, frame.line};
    }

    const CallLogReader& log_;
    const UserCode& user_code_;
    std::optional<std::string> kernel_;
    std::optional<Line> line_;
    std::map<std::array<InternId, 3>, bool> is_alike_;
    std::uint64_t count_ = 0;
    bool is_sure_ = true;
};

std::optional<std::uint64_t> number_in_graph(const call_log::GraphNode& node, call_log::CallLog& log,
                                             LineCount& count) {
    std::map<std::uint32_t, call_log::GraphNode> nodes;
    for_each_in(log.graph_nodes, [&](const call_log::GraphNode& each, std::uint64_t /*sequence*/) {
        if (each.launch.graph == node.launch.graph && each.since <= node.since) nodes[each.position] = each;
    });
    if (nodes.size() != node.kernels) return std::nullopt;
    for (const auto& [position, each] : nodes) {
        if (position <= node.position) count.add(each.launch);
    }
    return count.result();
}

}  // namespace

std::optional<std::uint64_t> number_of(const RunningLaunch& launch, const CallLogReader& log,
                                       const UserCode& user_code) {
    if (log.origin() != nullptr) return std::nullopt;
    LineCount count(launch, log, user_code);
    call_log::CallLog& raw = log.raw();
    if (launch.node) return number_in_graph(*launch.node, raw, count);
    if (!launch.sequence || raw.tallies.has_lost_launches) return std::nullopt;

    const std::uint64_t head = raw.launches.head;
    for (const call_log::Tallies::Tally& tally :
         head > call_log::LaunchRing::size ? std::span(raw.tallies.slots) : std::span<call_log::Tallies::Tally>()) {
        if (tally.count > 0)
            count.add(
                {.thread = 1, .kernel = tally.kernel, .stack = tally.stack, .backward_caller = tally.backward_caller},
                tally.count);
    }
    for_each_in(raw.launches, [&](const call_log::Launch& each, std::uint64_t sequence) {
        if (each.kind == call_log::Launch::Kind::kernel &&
            (sequence == launch.sequence || (sequence < launch.sequence && each.result == 0)))
            count.add(each);
    });
    // Otherwise some may have left the ring between the two counts.
    return raw.launches.head == head || raw.launches.head <= call_log::LaunchRing::size ? count.result() : std::nullopt;
}

}  // namespace pycudadbg::core
