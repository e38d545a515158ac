#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace pycudadbg::gdb {

// How much of a process a debugger has. With the host alone, the program runs at its full speed.
enum class Reach { none, host, gpu };

// How long a debugger keeps a reach that nothing needs. At first that is only a moment. But coming back takes up to a
// second, so one that is soon wanted again stays longer the next time.
class Linger {
public:
    using Clock = std::chrono::steady_clock;

    // `uses` is any count that changes when the reach is used.
    void observe(std::uint64_t uses, Clock::time_point now);
    void on_use(Clock::time_point now) { last_use_ = now; }
    void on_leaving() { use_before_leaving_ = last_use_; }
    void on_return(Clock::time_point now);

    [[nodiscard]] bool is_over(Clock::time_point now) const { return now - last_use_ >= period_; }

private:
    static constexpr Clock::duration shortest = std::chrono::milliseconds(20);
    static constexpr Clock::duration longest_gap = std::chrono::seconds(4);

    Clock::duration period_ = shortest;
    Clock::time_point last_use_;
    std::optional<Clock::time_point> use_before_leaving_;
    std::uint64_t uses_ = 0;
};

// cuda-gdb can kill the program if a kernel faults as it leaves the GPU. So launches are held first, until two looks in
// a row find no kernel there. One look could fall between two kernels, or before a fault has been noticed.
class GpuDrain {
public:
    using Clock = Linger::Clock;

    // Again and again, for as long as cuda-gdb is due to leave.
    void advance(Clock::time_point now);
    void cancel() { attempt_.reset(); }

    [[nodiscard]] bool holds_launches() const { return attempt_.has_value(); }
    [[nodiscard]] bool is_look_due(Clock::time_point now) const { return attempt_ && now >= attempt_->next_look; }
    // Says whether cuda-gdb may leave.
    [[nodiscard]] bool on_look(bool is_idle, Clock::time_point now);

private:
    static constexpr Clock::duration between_looks = std::chrono::milliseconds(50);
    // A kernel may be waiting for one that is held.
    static constexpr Clock::duration longest_hold = std::chrono::seconds(1);
    static constexpr Clock::duration between_attempts = std::chrono::seconds(3);

    struct Attempt {
        Clock::time_point start;
        Clock::time_point next_look;
        bool was_idle = false;
    };
    std::optional<Attempt> attempt_;
    Clock::time_point next_attempt_;
};

}  // namespace pycudadbg::gdb
