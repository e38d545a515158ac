#pragma once

#include <chrono>
#include <functional>
#include <memory>

namespace pycudadbg::core {

inline std::chrono::milliseconds from_seconds(double seconds) {
    return std::chrono::round<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
}

// The launcher's one thread waits here. Callbacks only take note of what happened: they never wait
// in turn, so nothing is re-entered.
class EventLoop {
public:
    // Its callback is not called once this is gone. It must not outlive its loop or descriptor.
    using Watch = std::shared_ptr<void>;

    EventLoop();
    ~EventLoop();
    EventLoop(const EventLoop&) = delete;
    EventLoop& operator=(const EventLoop&) = delete;

    // These make the descriptor non-blocking. It can have one watch at a time.
    [[nodiscard]] Watch on_readable(int descriptor, std::function<void()> callback);
    [[nodiscard]] Watch on_writable(int descriptor, std::function<void()> callback);
    [[nodiscard]] Watch every(std::chrono::milliseconds period, std::function<void()> callback);

    // Waits until one thing has happened.
    void run_once();

    // False if the time ran out first.
    bool run_until(const std::function<bool()>& done, std::chrono::milliseconds limit);

private:
    struct Context;
    std::unique_ptr<Context> context_;
};

}  // namespace pycudadbg::core
