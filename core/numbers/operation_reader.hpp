// The launcher's side of one process's operation log.
#pragma once

#include <map>

#include "core/array/element.hpp"
#include "core/replay/launch_selector.hpp"
#include "runtime/shared/operation_log.hpp"

namespace pycudadbg::core {

struct TensorType {
    ElementType element;
    std::string device;
    std::vector<std::int64_t> sizes;
    std::vector<std::int64_t> strides;  // In elements.
    std::uint64_t extent = 0;           // In bytes.

    // How often each element that was scanned stands in it, by a stride of 0.
    [[nodiscard]] std::uint64_t repeats() const;
};

struct CheckedTensor : call_log::Operand {
    std::uint64_t sequence = 0;
    std::shared_ptr<const TensorType> type;
    std::optional<scan::Tally> tally;

    [[nodiscard]] bool is_output() const { return role == Role::output; }
    [[nodiscard]] std::uint64_t end() const { return address + type->extent; }
};

// An operation with one Python stack.
struct OperationSite {
    std::string name;
    // In a backward pass it goes on with the line that the gradient is for, and then with the call of backward().
    Stack stack;
    bool is_compiling = false;  // torch.compile runs some operations for itself.
    bool is_autotuning = false;
    bool is_loading_data = false;  // Ahead of the program, in a DataLoader's worker.
    bool is_backward = false;
};

struct CheckedOperation : call_log::Operation {
    std::uint64_t sequence = 0;
    std::shared_ptr<const OperationSite> site;
    // From 1, among those with its name and the same line of the user's. In a graph, within that replay.
    std::uint64_t number = 0;
    std::vector<CheckedTensor> tensors;  // By their arguments, and then what is returned.
};

// What a process's operations are read with. All must outlive the reader.
struct CheckedProcess {
    const CallLogReader& log;
    const UserCode& user_code;
    JitNotes& jit;
    FindingSink report;
};

class OperationReader {
public:
    // Before the offer of the call log is answered.
    OperationReader(CheckedProcess process, call_log::OperationLog::Purpose purpose);

    // In order. Nothing if its results have yet to arrive; once the process has ended, such a one is passed over.
    std::optional<CheckedOperation> next(bool has_ended);

    // "layers.17.attn". Only while the process lives.
    [[nodiscard]] std::string module_of(const CheckedOperation& operation) const;

    [[nodiscard]] call_log::OperationLog& raw() const { return log_; }
    [[nodiscard]] const CheckedProcess& process() const { return process_; }

    // Tells of the operations that could not be checked.
    void conclude() const;

private:
    using Line = std::tuple<std::string, Path, int>;
    struct KnownSite {
        std::shared_ptr<const OperationSite> site;
        std::size_t line = 0;  // Its place in the counts.
    };
    struct Modules;
    struct Count {
        std::uint64_t outside_graphs = 0;
        std::uint64_t in_replay = 0;
        std::pair<std::uint32_t, std::uint32_t> replay{};
    };

    CheckedOperation read(const call_log::Operation& operation, std::uint64_t sequence);
    const KnownSite& site_of(const call_log::Operation& operation);
    std::shared_ptr<const TensorType> type_of(call_log::InternId shape);

    CheckedProcess process_;
    call_log::OperationLog& log_;
    std::uint64_t next_ = 0;
    std::uint64_t passed_over_ = 0;
    bool has_told_of_problem_ = false;
    std::map<std::array<call_log::InternId, 5>, KnownSite> sites_;
    std::map<call_log::InternId, std::shared_ptr<const TensorType>> types_;
    std::map<Line, std::size_t> lines_;
    std::vector<Count> counts_;
    mutable std::shared_ptr<Modules> modules_;  // Until the log has been read to its end, as they may then be freed.
};

}  // namespace pycudadbg::core
