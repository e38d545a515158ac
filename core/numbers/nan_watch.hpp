// Looks through one process's operations for those that make a NaN.
#pragma once

#include "core/numbers/bad_number.hpp"
#include "core/numbers/birth_judge.hpp"

namespace pycudadbg::core {

class NanWatch {
public:
    enum class Pace { free, in_step };  // The second has the program wait for each operation's result.

    // Before the offer of the call log is answered. The invocation must outlive it.
    NanWatch(CheckedProcess process, const NanOptions& options, const Invocation& invocation, Pace pace);

    // Reads as far as the next that is news.
    std::optional<BadNumber> read(std::optional<int> rank, bool has_ended);

    // The program then runs at full speed.
    void stop_checking() const { reader_.raw().purpose = call_log::OperationLog::Purpose::none; }

    void conclude() const { reader_.conclude(); }
    [[nodiscard]] const HarmlessNans& harmless() const { return judge_.harmless(); }

private:
    [[nodiscard]] Birth describe(const CheckedOperation& operation, const CheckedTensor& output,
                                 call_log::Special special) const;
    [[nodiscard]] BadNumber describe(const FoundBirth& found, std::optional<int> rank) const;

    OperationReader reader_;
    BirthJudge judge_;
    const Invocation& invocation_;
};

// For a run in which none was news.
Message describe_harmless(const HarmlessNans& all, const NanOptions& options, const TextStyle& style);

}  // namespace pycudadbg::core
