// Reading PyTorch's own objects, with none of its headers. Where their parts lie is found from samples.
#pragma once

#include <span>
#include <string_view>

#include "runtime/checks/tensor.hpp"

namespace pycudadbg::runtime {

struct TensorImpl;

// A c10::IValue.
struct BoxedValue {
    std::uint64_t payload;
    std::uint32_t tag;
};

struct TorchTensor {
    enum class Kind {
        undefined,
        plain,
        other  // Sparse, fake or a subclass, for example.
    };

    Kind kind{};
    const TensorImpl* implementation = nullptr;
    Tensor tensor{};
    std::uint64_t storage = 0;
    std::uint64_t storage_size = 0;
    std::uint32_t references = 0;
};

TorchTensor read_torch_tensor(const TensorImpl* implementation);

// Null if it is something else.
const TensorImpl* tensor_in(const BoxedValue& value);
// Its items if it is a list, and otherwise itself.
std::span<const BoxedValue> items_in(const BoxedValue& value);
std::optional<double> real_in(const BoxedValue& value);
std::optional<std::uint64_t> integer_in(const BoxedValue& value);

// An at::RecordFunction, which PyTorch gives to its observers around each operation.
class RecordFunction {
public:
    [[nodiscard]] bool is_operator() const;  // Otherwise it is only a named range.
    [[nodiscard]] std::string_view name() const;
    [[nodiscard]] std::string_view overload() const;
    // Only at its start, and only at its end. An operator that has thrown has no outputs, though it should.
    [[nodiscard]] std::span<const BoxedValue> inputs() const;
    [[nodiscard]] std::optional<std::span<const BoxedValue>> outputs() const;

    // Equal for an operation and the function that later computes its gradient.
    [[nodiscard]] std::optional<std::uint64_t> gradient_key(bool is_gradient) const;
};

struct Observer {
    void (*start)(const RecordFunction&);
    void (*end)(const RecordFunction&);
};

// What the agent knows of a tensor that it has made. The operation is `written.index_put_((indices,), values)`.
struct TorchSamples {
    void* library;  // A handle through which PyTorch's functions are found.
    const TensorImpl* written;
    const TensorImpl* indices;
    std::uint64_t data;
    std::uint64_t bytes;
    std::uint64_t keys;
    std::uint64_t plain_keys;  // All those that a plain tensor may have.
    void (*run_operation)();
};

// False if they are not laid out in any way that is known. Then nothing is observed.
bool observe_torch(const TorchSamples& samples, Observer of_operations, Observer of_gradients);

}  // namespace pycudadbg::runtime
