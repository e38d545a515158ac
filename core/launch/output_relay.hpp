#pragma once

#include <map>

#include "core/launch/launch.hpp"

namespace pycudadbg::core {

// Takes the place of a launched program's stdout and stderr, and passes on what is written to them.
class OutputRelay {
public:
    // It is never given half of a character.
    using Listener = std::function<void(std::string_view stream_name, std::string text)>;

    OutputRelay(EventLoop& loop, Listener listener);

    void give_to(LaunchOptions& launch) const;

    // Passes on all that the program has written, so that it comes before the news of a stop.
    void flush();

private:
    struct Stream {
        Pipe pipe;
        std::string unsent;  // The start of a character.
        EventLoop::Watch watch;
    };

    bool relay(int descriptor);

    Listener listener_;
    std::map<int, Stream> streams_;
};

}  // namespace pycudadbg::core
