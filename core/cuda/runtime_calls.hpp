#pragma once

#include <map>
#include <string>

#include "core/binary/symbol_table.hpp"
#include "core/cuda/call_log_reader.hpp"

namespace pycudadbg::core {

// Finds the function of the CUDA runtime among a driver call's callers. One that is linked in and stripped has no
// names.
class RuntimeCalls {
public:
    // Empty if there is none. A relative library is in `folder`.
    std::string among(const CallLogReader& shared, call_log::InternId callers, const Path& folder);

private:
    std::map<Path, std::vector<FunctionSymbol>> by_library_;
};

}  // namespace pycudadbg::core
