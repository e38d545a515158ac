// What each of PyTorch's operations and each other kernel has read and written. The program adds an operation as soon
// as its scans are queued, and their results arrive later.
#pragma once

#include <algorithm>
#include <optional>

#include "runtime/shared/call_log.hpp"
#include "runtime/shared/scan.hpp"

namespace pycudadbg::call_log {

// A tensor's shape is interned as one of these.
struct Shape {
    static constexpr std::size_t most_dimensions = 8;
    static constexpr std::uint8_t unknown_type = 0xff;

    std::uint8_t scalar_type = unknown_type;  // A c10::ScalarType.
    std::int8_t gpu = -1;                     // -1 for the CPU.
    std::uint8_t dimensions = 0;
    std::array<std::int64_t, most_dimensions> sizes{};
    std::array<std::int64_t, most_dimensions> strides{};  // In elements.

    // In elements, from the first to the end of the last.
    [[nodiscard]] std::uint64_t extent() const {
        std::uint64_t last = 0;
        for (std::size_t at = 0; at < std::min<std::size_t>(dimensions, most_dimensions); ++at) {
            if (sizes[at] == 0) return 0;
            last += static_cast<std::uint64_t>(sizes[at] - 1) * static_cast<std::uint64_t>(strides[at]);
        }
        return last + 1;
    }
};

// One tensor of an operation, at one moment. Its scan has the result of the same sequence number.
struct Operand {
    enum class Role : std::uint8_t {
        input,
        leftovers,  // What new memory held before it was given to the operation.
        output,
    };
    enum class Scan : std::uint8_t {
        none,
        always,
        if_output_is_special,
    };

    Role role{};
    Scan scan{};
    bool is_floating = false;
    std::uint16_t argument = 0;  // From 1. 0 for a value that is returned.
    InternId shape{};
    std::uint64_t address = 0;
    std::optional<std::uint64_t> same_as{};  // An earlier one that nothing has written since, and whose result it has.
};

struct Span {
    std::uint64_t first = 0;
    std::uint64_t count = 0;

    [[nodiscard]] std::uint64_t end() const { return first + count; }
};

struct Operation {
    enum class Kind : std::uint8_t {
        aten,
        pointwise,  // Each element of its output comes from one of each input.
        copy,
        extension,   // A custom operator on the CPU. The operations within it come before it.
        kernel,      // One that is not part of any of those.
        collective,  // Its tensors are not scanned, as they are written later.
        end_of_formula,
    };

    Kind kind{};
    bool is_in_formula = false;  // PyTorch's own code for a gradient, which may mask a NaN that it has made.
    bool may_be_given_nan = false;
    bool has_infinite_argument = false;
    std::int32_t thread = 0;
    InternId name{};
    InternId stack{};
    InternId backward_caller{};
    InternId gradient_function{};  // Such as "MulBackward0", and the stack of the operation that it is for.
    InternId forward_stack{};
    std::uint64_t numbers = 0;   // A hash of the arguments that are plain numbers.
    std::uint64_t began_at = 0;  // The head of the ring of operations by then.
    Span before{};               // In the ring of operands.
    Span after{};

    std::uint32_t launches = 0;
    std::uint64_t last_launch = 0;  // Its sequence number. In a graph, that of its capture.

    // For one that has run in a graph's replay, as in that Launch.
    std::uint32_t graph = 0;
    std::uint32_t replay = 0;
    InternId replay_stack{};
};

// What a kernel may do with one of its parameters, by its signature.
struct ParameterUse {
    enum class Kind : std::uint8_t { unknown, number, pointer, pointer_to_const };

    Kind kind{};
    std::uint8_t scalar_type = Shape::unknown_type;  // Of what it points to.
};
using ParameterUses = std::array<ParameterUse, 256>;

struct OperationLog {
    enum class Purpose : std::uint8_t { none, nans, checksums };

    // By the launcher. It may end the purpose at any time.
    std::atomic<Purpose> purpose;
    bool finds_infinities;
    bool waits_for_each;
    Counter operations_read;
    Counter operands_read;

    // By the program.
    Counter abandoned_until;  // The results of operations before this one are not waited for.
    Counter unchecked;        // Operations.
    Text problem;

    Ring<Operation, 1U << 16U> operations;
    Ring<Operand, scan::results_kept> operands;
    alignas(4096) std::array<scan::Result, scan::results_kept> results;  // The GPU has this memory too.

    // Nothing if it has yet to arrive.
    [[nodiscard]] std::optional<scan::Tally> tally_of(std::uint64_t operand) const {
        std::atomic_thread_fence(std::memory_order_acquire);
        const scan::Result result = results[operand % results.size()];
        return result.seal == seal_of(result.tally, operand) ? std::optional(result.tally) : std::nullopt;
    }

    // Gives each that is still there to `test`, with its sequence number, until that is true.
    bool any_operand_of(const Operation& operation, const auto& test) {
        for (const Span span : {operation.before, operation.after}) {
            for (std::uint64_t at = span.first; at < span.first + std::min(span.count, operands.size); ++at) {
                if (const Operand* operand = operands.find(at); operand != nullptr && test(*operand, at)) return true;
            }
        }
        return false;
    }

    bool has_all_results(const Operation& operation) {
        bool is_output_special = false;
        const auto lacks_own = [&](const Operand& operand, std::uint64_t at) {
            const auto tally = operand.scan == Operand::Scan::always ? tally_of(at) : scan::Tally{};
            if (tally && operand.role == Operand::Role::output && tally->nans.count + tally->infinities.count > 0)
                is_output_special = true;
            return !tally;
        };
        const auto lacks_late = [&](const Operand& operand, std::uint64_t at) {
            return operand.scan == Operand::Scan::if_output_is_special && !tally_of(at);
        };
        return !any_operand_of(operation, lacks_own) && (!is_output_special || !any_operand_of(operation, lacks_late));
    }
};

// What the program shares. The pages of the second part are touched only if its operations are checked.
struct SharedLog : CallLog {
    OperationLog operation_log;
};

inline OperationLog& operations_in(CallLog& log) { return static_cast<SharedLog&>(log).operation_log; }

}  // namespace pycudadbg::call_log
