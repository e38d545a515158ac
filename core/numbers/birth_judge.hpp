// Which of the NaNs that are made are news.
#pragma once

#include "core/numbers/infinity_trail.hpp"
#include "core/numbers/options.hpp"
#include "runtime/shared/births.hpp"

namespace pycudadbg::core {

struct FoundBirth {
    CheckedOperation operation;
    call_log::Special special{};
    std::uint64_t output = 0;  // Its sequence number.
    InfinitySources infinities{};
    bool has_outlasted_scaling = false;
};

// What there is to say of a run in which none was.
struct HarmlessNans {
    std::uint64_t operations = 0;
    std::uint64_t allowed = 0;
    std::uint64_t overflows = 0;                           // Steps in which GradScaler had one.
    std::shared_ptr<const OperationSite> first_to_pass{};  // One on.
};

class BirthJudge {
public:
    BirthJudge(call_log::OperationLog& log, NanOptions options) : log_(log), options_(std::move(options)) {}

    // Each operation, in order, while it is still in the log. What it gives may be of an earlier one.
    std::optional<FoundBirth> take(const CheckedOperation& operation);

    [[nodiscard]] const HarmlessNans& harmless() const { return harmless_; }

private:
    // A gradient's formula that has made one, and the memory to which it has spread.
    struct Formula {
        FoundBirth birth;
        std::vector<std::pair<std::uint64_t, std::uint64_t>> holders{};
    };

    std::optional<FoundBirth> birth_in(const CheckedOperation& operation);
    [[nodiscard]] bool is_allowed(const CheckedOperation& operation) const;
    [[nodiscard]] bool is_expected_overflow(const FoundBirth& birth) const;
    std::optional<FoundBirth> follow_formula(const CheckedOperation& operation, std::optional<FoundBirth> birth);
    std::optional<FoundBirth> follow_scaler(const CheckedOperation& operation);

    call_log::OperationLog& log_;
    NanOptions options_;
    InfinityTrail trail_;
    std::map<int, Formula> formulas_;                   // By thread.
    std::optional<std::uint64_t> last_special_output_;  // An operation's sequence number.
    bool is_scaled_ = false;                            // From GradScaler.scale until its update.
    std::optional<FoundBirth> overflow_;                // The first since then.
    HarmlessNans harmless_;
};

}  // namespace pycudadbg::core
