#include "core/numbers/recorded_run.hpp"

namespace pycudadbg::core {

bool RecordedRun::read_one() {
    while (auto operation = reader_.next()) {
        if (closed_.contains(operation->lane)) continue;
        queues_[operation->lane].push_back(std::move(*operation));
        ++queued_;
        return true;
    }
    return false;
}

std::optional<Lane> RecordedRun::next_lane() {
    if (queued_ == 0 && !read_one()) return std::nullopt;
    const RecordedOperation* earliest = nullptr;
    for (const auto& [lane, queue] : queues_) {
        if (!queue.empty() && (earliest == nullptr || queue.front().position < earliest->position))
            earliest = &queue.front();
    }
    return earliest->lane;
}

const RecordedOperation* RecordedRun::peek(const Lane& lane, std::size_t ahead, std::uint64_t last_position) {
    constexpr std::size_t most_queued = 500'000;
    const std::deque<RecordedOperation>& queue = queues_[lane];
    while (queue.size() <= ahead) {
        if (queued_ >= most_queued || reader_.position() >= last_position || !read_one()) return nullptr;
    }
    return &queue[ahead];
}

RecordedOperation RecordedRun::take(const Lane& lane) {
    std::deque<RecordedOperation>& queue = queues_.at(lane);
    RecordedOperation first = std::move(queue.front());
    queue.pop_front();
    --queued_;
    return first;
}

void RecordedRun::close(const Lane& lane) {
    closed_.insert(lane);
    queued_ -= queues_[lane].size();
    queues_.erase(lane);
}

}  // namespace pycudadbg::core
