#pragma once

#include <array>

#include "core/replay/lent_driver.hpp"

namespace pycudadbg::core {

// One replay of a graph, done as three: what the chosen kernel depends on, that kernel, and the rest. Whatever happens,
// the program has had all of its replay when this goes.
class SplitGraph {
public:
    // It launches the first part, in place of the program's own call.
    explicit SplitGraph(LentDriver& driver);
    SplitGraph(const SplitGraph&) = delete;
    SplitGraph& operator=(const SplitGraph&) = delete;
    ~SplitGraph();

    // Gives the driver's result.
    int launch_kernel() { return launch_next_part(); }

private:
    int launch_next_part();

    LentDriver& driver_;
    std::array<LentDriver::Handle, 3> parts_{};  // Executable graphs. 0 for one with no nodes.
    std::size_t parts_launched_ = 0;
    int result_ = 0;
};

}  // namespace pycudadbg::core
