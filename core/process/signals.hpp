#pragma once

#include <functional>
#include <initializer_list>

#include "core/process/event_loop.hpp"
#include "core/util/files.hpp"

namespace pycudadbg::core {

// Delivers signals through the event loop. They are blocked rather than handled, so that a child
// inherits the dispositions we were started with, as under nohup. They stay blocked for good: one
// that arrives during shutdown must not cut it short.
class Signals {
public:
    struct Signal {
        int number = 0;
        bool from_terminal = false;  // Then the whole foreground group got it too.
    };

    Signals(EventLoop& loop, std::initializer_list<int> numbers, std::function<void(Signal)> callback);

    static void block(std::initializer_list<int> numbers);
    static void unblock_all();

private:
    Descriptor descriptor_;
    EventLoop::Watch watch_;
};

}  // namespace pycudadbg::core
