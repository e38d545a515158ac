// Reports the processes of a job that has hung, once it has seen what their kernels are doing.
#pragma once

#include <list>

#include "core/crash/gpu_fault_watch.hpp"
#include "core/process/private_folder.hpp"

namespace pycudadbg::core {

class HangReport {
public:
    // All must outlive it.
    struct Parts {
        Publisher& publisher;
        const GpuFaultWatch& gpu;
        PrivateFolder& folder;
        const std::vector<std::string>& user_code;  // As --user-code has it.
        const CatchListener& listener;
    };

    HangReport(const Parts& parts, const std::vector<ProcessId>& stuck, std::chrono::milliseconds limit);

    // False if it is still looking at a GPU, which it gives up once the program has ended.
    bool try_to_publish(bool has_ended);

private:
    struct Stuck {
        Stuck(Incident blank, Capture threads) : incident(std::move(blank)), captured(std::move(threads)) {}

        Incident incident;
        Capture captured;
        Path survey_file;
        std::optional<Child> survey;
    };

    void start_survey(Stuck& stuck) const;
    void read_survey(Stuck& stuck) const;

    Parts parts_;
    std::list<Stuck> stuck_;
};

}  // namespace pycudadbg::core
