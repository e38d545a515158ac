#pragma once

#include "cli/background/calling.hpp"
#include "cli/background/switchboard.hpp"

namespace pycudadbg::cli {

struct BackgroundOptions : ClientOptions {
    bool is_wanted = false;
    double idle_seconds = 3600;
};

struct JobTitle {
    std::string name;     // Unless the user gives one.
    std::string command;  // For `jobs`.
    bool is_launched = false;
};

JobTitle title_of(const core::Target& target);

// A command that launches a program leaves the usual statuses to that.
int status_after_failure(const JobTitle& title, const core::Error& failure);

// The job's work, done in a process of its own. It gives the program's status, if that ends by itself.
using JobWork = std::function<std::optional<core::ExitStatus>(Switchboard&)>;

// Starts a job, and shows what it says up to its first stop, with the commands run there. Gives the exit status.
int start_job(const BackgroundOptions& options, const JobTitle& title, const std::vector<std::string>& commands,
              const std::string& json, const JobWork& work);

}  // namespace pycudadbg::cli
