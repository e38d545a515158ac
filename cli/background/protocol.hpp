// What passes between a background job and a client: one line of JSON each way.
#pragma once

#include <chrono>
#include <deque>
#include <string>
#include <vector>

#include "core/process/child.hpp"
#include "core/util/json.hpp"

namespace pycudadbg::cli {

inline constexpr std::size_t longest_order = 256U << 10U;
inline constexpr double longest_timeout_seconds = 1e7;

struct Order {
    std::string client;  // Whose focus it uses.
    std::deque<std::string> commands;
    std::chrono::milliseconds timeout{};
    core::Path folder{};  // What the files that they name are taken from.
    bool operator==(const Order&) const = default;
};

// One thing that a job has to tell, ready to be shown.
struct Part {
    enum class Kind { other, command, stop, locals, resumed, output };

    Kind kind = Kind::other;
    std::string text{};
    std::string records{};  // JSON Lines.

    // Output has no records, and its text is as the program wrote it.
    std::string stream{};
    std::uint64_t bytes_dropped = 0;  // Before it.
};

struct JobSummary {
    enum class State { running, stopped, ended, died };

    std::string name{};
    std::string command{};
    State state = State::running;
    core::ProcessId program{};  // The server, while there is none.
    core::ProcessId server{};
};

struct Answer {
    JobSummary job{};
    std::vector<Part> parts{};
    bool has_failed = false;
    core::ExitStatus status{};  // Once it has ended: what the command would have exited with in the foreground.
};

// Of a job or a client. It is safe as a file's name.
bool is_plain_name(std::string_view name);
std::string as_plain_name(std::string_view text);

std::string_view state_name(JobSummary::State state);
std::string job_record(const JobSummary& job);

std::string encode(const Order& order);
std::string encode(const Answer& answer);
// These throw core::RequestError.
Order decode_order(std::string_view line);
Answer decode_answer(std::string_view line);

core::RequestError bad_order(std::string_view why);
core::RequestError oversized_order();

}  // namespace pycudadbg::cli
