#pragma once

#include "runtime/checks/operators.hpp"
#include "runtime/checks/scopes.hpp"
#include "runtime/checks/torch_objects.hpp"

namespace pycudadbg::runtime {

struct TorchArgument {
    enum class Use { ignored, read, changed, overwritten, filled };  // The last may leave some of what was there.

    TorchTensor tensor;
    std::size_t position = 0;  // From 1.
    Use use{};

    // The call works these out.
    bool outlives_call = true;
    bool is_scanned_before = false;
};

// A call whose tensors are PyTorch's own objects. It is on the heap, as it lasts from one callback to another.
class TorchCall : public Scope {
public:
    static void begin(const Operation& start, Operator::Outputs outputs, std::span<const TorchArgument> arguments,
                      const void* caller, OperationLog& log);
    // Null unless the innermost scope is that owner's.
    static TorchCall* of(const void* owner);

    // Which of the values that it returns it has written.
    [[nodiscard]] Operator::Outputs outputs() const { return outputs_; }
    void add_returned(const TorchTensor& returned);
    // For a tensor that it has allocated or reshaped, and not written.
    void note_unwritten(const TorchTensor& returned) const;
    // Each deletes it.
    void finish();
    void abandon();

private:
    TorchCall(const Operation& start, Operator::Outputs outputs, std::span<const TorchArgument> arguments,
              const void* caller, OperationLog& log);
    ~TorchCall() = default;

    void decide_on_scans(bool is_boxed);
    void add_output(const TorchTensor& output, std::size_t position, CheckedOperation::Leftovers leftovers);

    Operator::Outputs outputs_;
    ShortList<TorchArgument> arguments_;
    bool has_gpu_argument_ = false;
};

}  // namespace pycudadbg::runtime
