#pragma once

#include <deque>

#include "cli/background/protocol.hpp"

namespace pycudadbg::cli {

// What a client has yet to be told. Past a limit the oldest goes, and the program's output has a limit of its own, so
// that a flood of it cannot push out a stop.
class Backlog {
public:
    static constexpr std::size_t most_output = 1U << 20U;
    static constexpr std::size_t most_else = 8U << 20U;

    void add(Part part);
    // In order, and saying what was dropped.
    std::vector<Part> take();

private:
    struct Entry {
        std::uint64_t number = 0;
        Part part;
    };
    struct Queue {
        std::deque<Entry> entries;
        std::size_t size = 0;
        std::uint64_t bytes_dropped = 0;

        void trim_to(std::size_t limit);
    };

    Queue output_;
    Queue rest_;
    std::uint64_t last_number_ = 0;
};

}  // namespace pycudadbg::cli
