// A PyTorch operator with a backward pass written in C++. On a GPU both directions launch a kernel.
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

extern "C" [[gnu::weak]] int transform(int mode, int* is_running);

namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

at::Tensor doubled(const at::Tensor& input) {
    const std::int64_t count = input.numel();
    if (input.is_cuda() && count > 0) transform(0, nullptr);  // @doubled
    return input.add(input);
}

struct Double : torch::autograd::Function<Double> {
    static at::Tensor forward(AutogradContext* /*context*/, const at::Tensor& input) {
        return doubled(input);  // @forward
    }
    static variable_list backward(AutogradContext* /*context*/, const variable_list& gradients) {
        const at::Tensor gradient = doubled(gradients[0]);  // @backward
        return {gradient};
    }
};

at::Tensor twice(const at::Tensor& input) {
    return Double::apply(input);  // @operator
}  // @operator_end

}  // namespace

TORCH_LIBRARY(sample, library) { library.def("twice", twice); }  // NOLINT
