#pragma once

#include "core/trace/calls.hpp"

namespace pycudadbg::core {

// A file in the array form of Chrome's trace format, which Perfetto opens even if it is cut off between two events.
class Timeline {
public:
    // Fails with a finding if the file cannot be made.
    explicit Timeline(const Path& path);

    void name_process(ProcessId pid, const std::string& name);
    void add(const TracedCall& traced);
    void flush();

    // Gives the reason, if not all could be written.
    std::optional<Finding> close();

private:
    OutputFile file_;
    std::string unwritten_;
};

}  // namespace pycudadbg::core
