#include <stdexcept>

#include "scale.hpp"

__global__ void scale_kernel(float* values, int count, float factor) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= count) return;
    const float value = values[index];
    values[index] = value * factor;
}

static void check(cudaError_t result) {
    if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

bool has_gpu() {
    int devices = 0;
    return cudaGetDeviceCount(&devices) == cudaSuccess && devices > 0;
}

void scale_on_gpu(std::vector<float>& values, float factor) {
    constexpr int threads = 256;
    const int count = static_cast<int>(values.size());
    const std::size_t bytes = values.size() * sizeof(float);
    if (count == 0) return;

    float* on_device = nullptr;
    check(cudaMalloc(&on_device, bytes));
    check(cudaMemcpy(on_device, values.data(), bytes, cudaMemcpyHostToDevice));
    scale_kernel<<<(count + threads - 1) / threads, threads>>>(on_device, count, factor);
    const cudaError_t result = cudaMemcpy(values.data(), on_device, bytes, cudaMemcpyDeviceToHost);
    cudaFree(on_device);
    check(result);
    check(cudaGetLastError());
}
