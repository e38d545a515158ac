#include <ATen/core/Tensor.h>
#include <pybind11/pybind11.h>
#include <torch/csrc/utils/pybind.h>

#include <cstdint>

#ifdef WITH_CUDA
#include <c10/cuda/CUDAGuard.h>

void scale_on_gpu(float* values, std::int64_t count, float factor, cudaStream_t stream);
#endif

static at::Tensor scale(const at::Tensor& input, float factor) {
    TORCH_CHECK(input.scalar_type() == at::kFloat, "the tensor must hold float32");
    at::Tensor result = input.clone(at::MemoryFormat::Contiguous);
    auto* values = result.data_ptr<float>();
    const std::int64_t count = result.numel();
#ifdef WITH_CUDA
    if (result.is_cuda()) {
        const c10::cuda::CUDAGuard on_its_device(result.device());
        scale_on_gpu(values, count, factor, c10::cuda::getCurrentCUDAStream());
        return result;
    }
#endif
    TORCH_CHECK(result.is_cpu(), "this module was built for the CPU only");
    for (std::int64_t index = 0; index < count; ++index) values[index] *= factor;
    return result;
}

PYBIND11_MODULE(scaling, module) { module.def("scale", &scale, "Multiply each value by the factor"); }
