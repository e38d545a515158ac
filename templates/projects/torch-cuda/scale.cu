#include <cstdint>
#include <stdexcept>

__global__ void scale_kernel(float* values, std::int64_t count, float factor) {
    const std::int64_t index = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (index >= count) return;
    const float value = values[index];
    values[index] = value * factor;
}

void scale_on_gpu(float* values, std::int64_t count, float factor, cudaStream_t stream) {
    constexpr int threads = 256;
    if (count == 0) return;
    scale_kernel<<<(count + threads - 1) / threads, threads, 0, stream>>>(values, count, factor);
    const cudaError_t result = cudaGetLastError();
    if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}
