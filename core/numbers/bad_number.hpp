// Where a NaN or an infinity was made, as it is reported.
#pragma once

#include "core/cuda/attribution.hpp"
#include "core/stack/printer.hpp"
#include "core/util/json.hpp"

namespace pycudadbg::core {

struct TensorSummary {
    int argument = 0;  // From 1. 0 for a value that is returned.
    std::string dtype{};
    std::vector<std::int64_t> shape{};
    std::string device{};
    std::uint64_t nans = 0;
    std::uint64_t infinities = 0;
    std::string least{};  // Of its finite values. Empty if that is not known.
    std::string greatest{};
};

// One run of an operation or a kernel.
struct OperationPlace {
    std::string name{};
    bool is_kernel = false;
    Stack stack{};
    std::string module{};
    std::uint64_t number = 0;  // Among those from its line. 0 if it is not counted.
    std::optional<GraphPlace> graph{};
};

struct Birth {
    enum class Way {
        made,
        given,     // It was one of the operation's plain arguments.
        received,  // From another rank.
    };

    bool is_nan = true;
    Way way = Way::made;
    OperationPlace place{};
    TensorSummary output{};
    std::uint64_t first_index = 0;  // In row-major order.
    std::uint64_t least_made = 0;   // The output may also have some that are older.
    std::vector<TensorSummary> inputs{};

    [[nodiscard]] std::uint64_t count() const { return is_nan ? output.nans : output.infinities; }
};

struct BadNumber {
    Birth birth;
    OsThreadId thread{};
    std::vector<Birth> infinities{};     // Of those among its inputs, as far as they are known.
    bool has_outlasted_scaling = false;  // GradScaler's scale is down to 1.
    std::uint32_t launches = 0;          // The command is for the last of them.
    std::string capture_command{};
    std::vector<std::string> conditions{};  // Breakpoints in the kernel that would find the thread.

    // Whether all that led to it has come from other ranks.
    [[nodiscard]] bool was_received() const;
};

// "NaN made by aten::log"
std::string headline_of(const Birth& birth);

// Each gives whole lines that are safe for a terminal. The first comes before the stack, and the rest after it.
std::string describe_output(const Birth& birth);
std::string describe_causes(const BadNumber& bad, const TextStyle& style);
std::string describe_next_steps(const BadNumber& bad);
// Both of those for a live thread, after the stack of the operation if that is another.
std::string explain_stop(const BadNumber& bad, const Stack& stopped, const TextStyle& style);

std::string describe_place(const OperationPlace& place, const TextStyle& style);
// "float32[4, 8]"
std::string describe_type(const TensorSummary& tensor);
// "Its result, float32[4, 8]"
std::string describe_as_output(const TensorSummary& tensor);
// "2 NaNs, and otherwise from -1 to 3". Empty if nothing is known.
std::string describe_values(const TensorSummary& tensor);

// They add their keys to the object, but for those of the stack.
Json with_bad_number(Json object, const BadNumber& bad);
Json with_place(Json object, const OperationPlace& place);
Json tensor_json(const TensorSummary& tensor);

// For an object that has the stack too. Throws Json::exception if the shape is wrong.
BadNumber bad_number_from(const Json& object);

}  // namespace pycudadbg::core
