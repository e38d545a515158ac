#include <cassert>

enum Mode { normal, fault, failed_assert, endless };

__device__ __forceinline__ float halve(float value) {
    const float half = value / 2;
    return half;  // @halve
}

extern "C" int host_function_after_device_code(int value) {
    return value + 1;  // @host_function
}

__device__ __noinline__ float square(float value) {
    const float squared = value * value;  // @square
    return squared;
}

__global__ void transform_kernel(float* values, int count, int mode, volatile int* is_running) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= count) return;
    const float value = index;
    values[index] = halve(value);                            // @kernel
    values[index] += square(value);                          // @kernel_call
    if (mode == fault && index == 70) values[1L << 36] = 1;  // @fault
    assert(mode != failed_assert || index != 70);            // @assert
    while (mode == endless) *is_running = 1;                 // @endless
    values[index] += 1;                                      // @kernel_end
}

extern "C" int transform(int mode, int* is_running) {
    const int count = 256 + host_function_after_device_code(-1);
    float* values = nullptr;
    if (cudaMalloc(&values, count * sizeof(float)) != cudaSuccess) return -1;
    if (is_running != nullptr) cudaHostRegister(is_running, sizeof(int), cudaHostRegisterMapped);
    transform_kernel<<<4, 64>>>(values, count, mode, is_running);  // @launch
    const int result = cudaDeviceSynchronize();                    // @after_launch
    cudaFree(values);
    return result;
}
