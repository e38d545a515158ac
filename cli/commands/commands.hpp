// The subcommands, each in the file of its name. They return the exit status.
#pragma once

#include "cli/commands/command_line.hpp"
#include "cli/render/output.hpp"

namespace pycudadbg::cli {

int execute(const RunOptions& options);
int execute(const AttachOptions& options);
int execute(const DoctorOptions& options);
int execute(const StacksOptions& options);
int execute(const BuildOptions& options);
int execute(const VscodeOptions& options);
int execute(const DapOptions& options);
int execute(const TraceOptions& options);
int execute(const CatchOptions& options);
int execute(const CaptureOptions& options);
int execute(const ReplayOptions& options);
int execute(const CompareOptions& options);
int execute(const InspectOptions& options);
int execute(const SendOptions& options);
int execute(const JobsOptions& options);
int execute(const McpOptions& options);
int execute(const NewOptions& options);
int execute(const CompletionOptions& options);
inline int execute(const Finished& finished) { return finished.status; }

}  // namespace pycudadbg::cli
