// CUDA calls as `trace` shows them.
#pragma once

#include <string>
#include <vector>

#include "core/stack/stack.hpp"
#include "runtime/shared/call_log.hpp"

namespace pycudadbg::core {

// What calls can have in common.
struct CallSite {
    std::string name;
    std::string runtime_call;  // Empty if it is not known.
    std::string kernel;        // The whole name of the one that is launched.
    Frame line;                // The user's innermost Python frame, else the innermost. It may have no file.
};

struct TracedCall {
    ProcessId pid{};
    const CallSite& site;
    const call_log::Call& call;
    std::uint64_t since_start_ns = 0;
    std::string arguments;  // "bytes=1024, address=0x7f00". Empty unless it is one of the common calls.
};

// `text` is the call's interned item.
std::string describe_arguments(std::string_view name, const call_log::Call& call, std::string_view text);

struct CallCost {
    std::uint64_t count = 0;
    std::uint64_t errors = 0;
    std::uint64_t total_ns = 0;
    std::uint64_t longest_ns = 0;

    void add(const CallCost& other);
    [[nodiscard]] std::uint64_t mean_ns() const { return count == 0 ? 0 : total_ns / count; }
};

// The sites that have something in common, under the costliest of them.
struct CostRow {
    CallSite site;
    CallCost cost;
    std::vector<std::string> runtime_calls{};
};

// Each table has its costliest row first.
struct TraceSummary {
    std::vector<CostRow> calls;
    std::vector<CostRow> lines;  // One for each line and call.
    std::vector<CostRow> kernels;
    std::size_t processes = 0;
    std::uint64_t dropped = 0;
    std::size_t rows_shown = 0;  // Of the lines and the kernels, as text.
};

TraceSummary summarize_calls(std::vector<CostRow> sites);

}  // namespace pycudadbg::core
