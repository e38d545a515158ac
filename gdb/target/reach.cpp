#include "gdb/target/reach.hpp"

#include <algorithm>
#include <utility>

namespace pycudadbg::gdb {

void Linger::observe(std::uint64_t uses, Clock::time_point now) {
    if (std::exchange(uses_, uses) != uses) last_use_ = now;
}

void Linger::on_return(Clock::time_point now) {
    if (const auto last = std::exchange(use_before_leaving_, std::nullopt))
        period_ = now - *last > longest_gap ? shortest : std::max(shortest, (now - *last) * 3 / 2);
    last_use_ = now;
}

void GpuDrain::advance(Clock::time_point now) {
    if (!attempt_ && now >= next_attempt_) attempt_ = {now, now};
    if (!attempt_ || now - attempt_->start < longest_hold) return;
    attempt_.reset();
    next_attempt_ = now + between_attempts;
}

bool GpuDrain::on_look(bool is_idle, Clock::time_point now) {
    if (!is_look_due(now)) return false;
    attempt_->next_look = now + between_looks;
    return std::exchange(attempt_->was_idle, is_idle) && is_idle;
}

}  // namespace pycudadbg::gdb
