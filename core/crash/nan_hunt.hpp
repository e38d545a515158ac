// The work of `catch --nan`: the first NaN of each process is an incident, unless another rank's has caused it.
#pragma once

#include <map>

#include "core/crash/publisher.hpp"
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

    // For a KernelToCheck or an OperationsLogged.
    void take(const RuntimeReport& report);

    void look(bool has_ended);

private:
    struct Watched {
        std::shared_ptr<CallLogReader> log;
        Incident blank;  // Made while the process could be asked who it is.
        std::unique_ptr<NanWatch> watch;
        bool has_found = false;
    };

    void read(Watched& process, bool has_ended);
    void let_go(Watched& process);
    void conclude();

    const CatchOptions& options_;
    const UserCode& user_code_;
    JitNotes& jit_;
    Publisher& publisher_;
    const CatchListener& listener_;
    std::map<ProcessId, Watched> processes_;
    std::optional<Incident> first_received_;
    bool has_published_ = false;
    HarmlessNans harmless_;
};

}  // namespace pycudadbg::core
