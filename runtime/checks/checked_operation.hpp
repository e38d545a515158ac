#pragma once

#include "runtime/checks/log_writer.hpp"
#include "runtime/checks/short_list.hpp"
#include "runtime/checks/tensor.hpp"

namespace pycudadbg::runtime {

// Into that recording, unless it is 0.
void log_operation(const Operation& operation, unsigned recording, OperationLog& log);

// One operation, from just before it runs until it is in the log.
class CheckedOperation {
public:
    using Leftovers = scan::Job::Leftovers;

    CheckedOperation(const Operation& origin, OperationLog& log);
    CheckedOperation(const CheckedOperation&) = delete;
    CheckedOperation& operator=(const CheckedOperation&) = delete;

    // It is scanned at the next of the two calls below. An input that is not written is best left to the last, as
    // the search for NaNs can then mostly spare it.
    void add(const Tensor& tensor, Operand::Role role, std::size_t argument, Leftovers leftovers = Leftovers::ignored);
    // For new memory on the CPU that it has got for itself.
    void note_leftovers_in(const Tensor& tensor) const;
    void note_launch(std::uint64_t sequence);

    [[nodiscard]] bool has_output() const;
    [[nodiscard]] unsigned recording() const { return recording_.value_or(0); }

    void scan_before();
    // Without an output, nothing is logged.
    void finish();

    Operation record;

private:
    struct Pending {
        Place place;
        std::optional<scan::Job> job;
        LoggedOperand logged;
        bool is_in_log = false;

        [[nodiscard]] bool is_output() const { return logged.operand.role == Operand::Role::output; }
    };

    [[nodiscard]] bool can_share_checksums(const Pending& operand) const;
    void use_known_checksum(Pending& input) const;
    void scan_on_cpu_those(Operand::Role role, bool can_be_spared);
    void spare_gpu_inputs();
    // Logs all that are not yet, or only the GPU's, and queues their scans.
    call_log::Span log_and_queue(bool only_gpus);
    void queue(std::span<Pending* const> logged, call_log::Span span, Operand::Scan when);

    OperationLog& log_;
    ShortList<Pending> pending_;
    scan::Word cpu_time_;
    std::optional<unsigned> recording_;  // Once it has met a GPU.
};

}  // namespace pycudadbg::runtime
