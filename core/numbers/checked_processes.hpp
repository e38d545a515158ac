// The processes of a run whose operations are read as they go, each with a `Reading` of its own.
#pragma once

#include <functional>
#include <map>

#include "core/numbers/check_setup.hpp"

namespace pycudadbg::core {

template <class Reading>
class CheckedProcesses {
public:
    explicit CheckedProcesses(std::function<void(Reading&, bool has_ended)> read) : read_(std::move(read)) {}

    // Before the offer of that log is answered.
    void add(std::shared_ptr<CallLogReader> log, Reading reading) {
        const ProcessId pid = log->pid();
        if (auto earlier = processes_.extract(pid)) read_(earlier.mapped().reading, true);  // It has called exec.
        processes_.emplace(pid, Process{std::move(log), std::move(reading)});
    }

    // False if the report is not about checks.
    bool answer(const RuntimeReport& report) {
        if (report.is<protocol::JitOffered>()) {
            report.answer(protocol::Answer::check_operations);
            return true;
        }
        const auto found = processes_.find(report.pid);
        if (found == processes_.end()) return false;
        if (report.is<protocol::KernelToCheck>()) {
            describe_parameters(report, *found->second.log);
            return true;
        }
        const auto* logged = report.as<protocol::OperationsLogged>();
        if (logged == nullptr) return false;
        if (logged->is_urgent) read_(found->second.reading, false);
        report.answer(protocol::Answer::proceed);
        return true;
    }

    void read_all(bool has_ended) {
        for (auto each = processes_.begin(); each != processes_.end();) {
            const bool is_gone = has_ended || !each->second.log->is_in_use();
            read_(each->second.reading, is_gone);
            each = is_gone ? processes_.erase(each) : std::next(each);
        }
    }

private:
    struct Process {
        std::shared_ptr<CallLogReader> log;
        Reading reading;
    };

    std::function<void(Reading&, bool)> read_;
    std::map<ProcessId, Process> processes_;
};

}  // namespace pycudadbg::core
