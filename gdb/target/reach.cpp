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

}  // namespace pycudadbg::gdb
