// Tells a program that is stuck from one that is slow, by looking at it now and then without stopping it.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <set>

#include "core/stack/snapshot.hpp"

namespace pycudadbg::core {

class HangWatch {
public:
    HangWatch(std::chrono::milliseconds limit, const UserCode& user_code, FindingSink report);
    ~HangWatch();

    [[nodiscard]] std::chrono::milliseconds period() const { return period_; }

    // Looks at our descendants, if it is time to. `cuda_progress` changes whenever one of their CUDA calls returns.
    // Gives those that are Python if none has progressed within the limit, and then not again until one has.
    std::vector<ProcessId> look(std::uint64_t cuda_progress);

private:
    class Watched;

    // Looking at the GPU starts processes too, so theirs does not make it a new hang.
    enum class Progress { none, in_other_processes, in_program };
    Progress look_at_processes();

    std::chrono::milliseconds period_;
    // Looks are counted in place of time, so that a job that was suspended has not hung.
    std::int64_t looks_allowed_;
    std::int64_t still_looks_ = 0;
    std::chrono::steady_clock::time_point next_look_;
    const UserCode& user_code_;
    FindingSink report_;
    std::uint64_t cuda_progress_ = 0;
    std::uint64_t others_work_ = 0;
    std::map<ProcessId, std::unique_ptr<Watched>> pythons_;
    bool has_reported_ = false;
};

}  // namespace pycudadbg::core
