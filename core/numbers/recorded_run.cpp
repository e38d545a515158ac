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

const RecordedOperation* RecordedRun::peek(const Lane& lane, std::size_t ahead) {
    constexpr std::size_t most_queued = 500'000;
    const std::deque<RecordedOperation>& queue = queues_[lane];
    while (queue.size() <= ahead) {
        if (queued_ >= most_queued || !read_one()) return nullptr;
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

std::optional<std::array<std::size_t, 2>> find_meeting(
    RunPair& runs, const Lane& lane,
    const std::function<bool(const RecordedOperation&, const RecordedOperation&)>& test) {
    constexpr std::size_t most_skipped = 1024;
    constexpr std::size_t least_alike = 4;
    std::array<std::vector<const RecordedOperation*>, 2> ahead;
    const auto at = [&](std::size_t run, std::size_t index) {
        while (ahead[run].size() <= index) ahead[run].push_back(runs[run].peek(lane, ahead[run].size()));
        return ahead[run][index];
    };
    const auto meet_at = [&](std::size_t first, std::size_t second) {
        for (std::size_t step = 0; step < least_alike; ++step) {
            const RecordedOperation* one = at(0, first + step);
            const RecordedOperation* other = at(1, second + step);
            if (one == nullptr || other == nullptr)
                return step > 0 && (one == other || runs[one == nullptr ? 0 : 1].reader().is_cut_off());
            if (one->signature != other->signature || (step == 0 && !test(*one, *other))) return false;
        }
        return true;
    };
    for (std::size_t skipped = 1; skipped <= most_skipped; ++skipped) {
        for (std::size_t first = 0; first <= skipped; ++first) {
            if (meet_at(first, skipped - first)) return {{first, skipped - first}};
        }
    }
    return std::nullopt;
}

}  // namespace pycudadbg::core
