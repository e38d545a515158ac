// How a background job words what it has to tell.
#pragma once

#include "cli/background/protocol.hpp"
#include "gdb/api/events.hpp"

namespace pycudadbg::cli {

Part part_for(const gdb::Event& event);
// The heading of a command's answer.
Part command_part(std::string_view command);
Part locals_part(const std::vector<gdb::Value>& locals);
// For a stop that is over by the time that it is heard of.
Part resumed_part();
// `news` says what it is doing, and what can be done about that.
Part running_part(const JobSummary& job, std::string_view news);
// With the program's status, if that has ended by itself.
Part ended_part(const JobSummary& job, std::optional<core::ExitStatus> status);
Part never_ran_part(const std::deque<std::string>& commands, std::string_view why);

// "90 s", "30 min", "1 h"
std::string describe_duration(std::chrono::milliseconds duration);

}  // namespace pycudadbg::cli
