// A client's side of a background job. All of it throws core::Error.
#pragma once

#include "cli/background/job_folder.hpp"
#include "cli/render/output.hpp"

namespace pycudadbg::cli {

struct ClientOptions {
    std::string name{};  // The job's.
    std::string client = "default";
    double timeout_seconds = 30;
    bool shows_all = false;

    [[nodiscard]] Order order_for(const std::vector<std::string>& commands) const;
};

// With no name, the only one that lives, or else the last that was.
JobFolder choose_job(const std::string& name);

// A job that is over gives what it has left, and is then forgotten.
Answer call_job(const JobFolder& job, const Order& order);
// For an order that the job already has.
Answer await_answer(const JobFolder& job, const core::Descriptor& socket, const Order& order,
                    std::chrono::steady_clock::time_point deadline);

void show_answer(const Answer& answer, const ClientOptions& options, Output& output);
// For `more`.
void show_page(std::string_view number, const ClientOptions& options, Output& output);

}  // namespace pycudadbg::cli
