// Warning of a graph that is replayed after memory that it uses was freed.
#pragma once

#include <set>

#include "core/cuda/call_log_reader.hpp"
#include "core/stack/user_code.hpp"

namespace pycudadbg::core {

class FreedInputWarnings {
public:
    // Nothing if these lines have been warned of, or PyTorch's compiler keeps the memory for the graph.
    std::optional<Finding> for_report(const protocol::GraphInputFreed& report, const CallLogReader& log,
                                      const UserCode& user_code);

private:
    std::set<std::string> told_;
};

}  // namespace pycudadbg::core
