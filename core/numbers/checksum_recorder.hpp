// The work of `trace --checksums`.
#pragma once

#include "core/numbers/checked_processes.hpp"
#include "core/numbers/checksum_writer.hpp"
#include "core/numbers/events.hpp"
#include "core/python/rank_watch.hpp"

namespace pycudadbg::core {

class ChecksumRecorder {
public:
    // Throws FatalError if the file is not ours to write. The user's code and the folder must outlive it.
    ChecksumRecorder(const Path& file, const UserCode& user_code, PrivateFolder& folder, FindingSink report)
        : file_(file),
          writer_(file),
          user_code_(user_code),
          jit_(user_code, folder, report),
          report_(std::move(report)) {}

    // Before the offer of that log is answered.
    void watch(std::shared_ptr<CallLogReader> log);
    // Any other report.
    void take(const RuntimeReport& report);

    void read(bool has_ended) { processes_.read_all(has_ended); }
    // Nothing if the file could not be written.
    std::optional<ChecksumsSaved> close();

private:
    struct Recorded {
        OperationReader reader;
        std::optional<int> rank;
        std::optional<int> number{};
        std::map<int, int> threads{};  // Their numbers, by their ids.
    };

    void record(Recorded& process, bool has_ended);

    Path file_;
    ChecksumWriter writer_;
    const UserCode& user_code_;
    JitNotes jit_;
    FindingSink report_;
    RankWatch ranks_;
    CheckedProcesses<Recorded> processes_{std::bind_front(&ChecksumRecorder::record, this)};
    std::map<std::optional<int>, int> processes_of_rank_;
};

}  // namespace pycudadbg::core
