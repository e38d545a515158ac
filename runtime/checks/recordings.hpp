// Scans that are queued during a capture become nodes of its graph. Their operations are kept in a recording, which
// is added to the log at each replay.
#pragma once

#include "runtime/checks/log_writer.hpp"
#include "runtime/checks/tensor.hpp"
#include "runtime/cuda/overrides.hpp"

namespace pycudadbg::runtime {

// Its number. 0 unless the stream is being captured.
unsigned recording_at(Place place);

// The sequence numbers of a recording's operands count from 0.
call_log::Span record_operands(std::span<const LoggedOperand> operands, unsigned recording);
void record_operation(const Operation& operation, unsigned recording);

// Its scans are not to run.
void void_recording(unsigned recording);
// A scan of memory that is gone would fault, though the program's own kernel may never touch it.
void void_recordings_that_read(std::uint64_t start, std::uint64_t size);

// For a call that has made, changed or destroyed an executable graph.
void follow_recordings_in_graph(const EntryPoint& entry, const Arguments& arguments);

Outcome replay_with_recordings(const EntryPoint& entry, const Arguments& arguments, call_log::CallLog& log);

}  // namespace pycudadbg::runtime
