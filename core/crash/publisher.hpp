// The steps that every incident under `catch` goes through: it is begun, its process is captured, and it is saved and
// shown.
#pragma once

#include <map>
#include <set>

#include "core/crash/capture.hpp"
#include "core/crash/catcher.hpp"
#include "core/jit/jit_notes.hpp"
#include "core/python/rank_watch.hpp"

namespace pycudadbg::core {

std::int64_t nanoseconds_since_1970();

class Publisher {
public:
    // All five must outlive it.
    Publisher(const CatchOptions& options, const UserCode& user_code, RankWatch& ranks, JitNotes& jit,
              const CatchListener& listener)
        : options_(options), user_code_(user_code), ranks_(ranks), jit_(jit), listener_(listener) {}

    // Says who the process is, so call it while that lives.
    [[nodiscard]] Incident incident_in(ProcessId pid) const;
    [[nodiscard]] Capture capture_process(ProcessId pid, const std::optional<Crash>& crash,
                                          Depth depth = Depth::core_file) const;

    // The files are moved into the evidence, under the names given.
    void publish(Incident incident, Capture captured, const std::map<std::string, Path>& files = {});

    [[nodiscard]] const JitNotes& jit_notes() const { return jit_; }
    [[nodiscard]] bool has_published() const { return has_published_; }
    [[nodiscard]] bool has_published_end_of(ProcessId pid) const { return ended_.contains(pid); }

private:
    const CatchOptions& options_;
    const UserCode& user_code_;
    RankWatch& ranks_;
    JitNotes& jit_;
    const CatchListener& listener_;
    std::int64_t start_ns_ = nanoseconds_since_1970();
    std::set<ProcessId> ended_;
    bool has_published_ = false;
};

}  // namespace pycudadbg::core
