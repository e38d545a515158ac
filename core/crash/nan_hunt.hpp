// The work of `catch --nan`: the first NaN of each process is an incident, unless another rank's has caused it.
#pragma once

#include "core/crash/publisher.hpp"
#include "core/numbers/checked_processes.hpp"
#include "core/numbers/nan_watch.hpp"

namespace pycudadbg::core {

class NanHunt {
public:
    // All five must outlive it.
    NanHunt(const CatchOptions& options, const UserCode& user_code, JitNotes& jit, Publisher& publisher,
            const CatchListener& listener)
        : options_(options), user_code_(user_code), jit_(jit), publisher_(publisher), listener_(listener) {}

    // Before the offer of that log is answered.
    void watch(std::shared_ptr<CallLogReader> log);

    // False if the report is not about checks.
    bool answer(const RuntimeReport& report) { return processes_.answer(report); }

    void look(bool has_ended);

private:
    struct Watched {
        Incident blank;  // Made while the process could be asked who it is.
        std::unique_ptr<NanWatch> watch;
        bool has_found = false;
    };

    void read(Watched& process, bool has_ended);
    void publish(Watched& process, BadNumber found);
    void add_harmless(const HarmlessNans& own);
    void conclude();

    const CatchOptions& options_;
    const UserCode& user_code_;
    JitNotes& jit_;
    Publisher& publisher_;
    const CatchListener& listener_;
    CheckedProcesses<Watched> processes_{std::bind_front(&NanHunt::read, this)};
    std::optional<Incident> first_received_;
    bool has_published_ = false;
    HarmlessNans harmless_;
};

}  // namespace pycudadbg::core
