// The scan kernel, in each context that has needed it.
#pragma once

#include "runtime/checks/log_writer.hpp"
#include "runtime/checks/tensor.hpp"

namespace pycudadbg::runtime {

struct Depths {
    scan::Depth of_inputs;  // And of leftovers.
    scan::Depth of_outputs;
};

inline Depths depths_for(const OperationLog& log) {
    using scan::Depth;
    return log.purpose == OperationLog::Purpose::checksums ? Depths{Depth::checksum, Depth::sketch}
                                                           : Depths{Depth::range, Depth::counts};
}

// The first use compiles and loads it, which must not happen while a graph is being captured.
void prepare_scanner(std::uint64_t context, OperationLog& log);

// Queues the first so many of its entries, and gives them their blocks. False if it cannot.
bool queue_scans(scan::Batch& batch, unsigned entries, Place place, OperationLog& log);

// Ahead of a replay. Without a base, that recording's scans do nothing.
bool queue_base(unsigned recording, std::optional<std::uint64_t> base, Place place, OperationLog& log);

}  // namespace pycudadbg::runtime
