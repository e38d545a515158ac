#include <cuda_bf16.h>
#include <cuda_fp16.h>

struct Pair {
    int left, right;
};

template <class Small>
__global__ void tile_kernel(float* values, Small* smalls, Pair* pairs) {
    __shared__ float tile[8];
    const int index = threadIdx.x;  // @tile_entry
    tile[index] = 10 * index;
    values[index] = index;
    smalls[index] = index + 0.5F;
    pairs[index] = {index, -index};
    __syncthreads();
    values[index] += tile[0];  // @tile_filled
}

template <class T>
T* allocate() {
    T* memory = nullptr;
    cudaMalloc(&memory, 8 * sizeof(T));
    return memory;
}

extern "C" int fill() {
    auto* values = allocate<float>();
    auto* halves = allocate<__half>();
    auto* brains = allocate<__nv_bfloat16>();
    auto* pairs = allocate<Pair>();
    tile_kernel<<<1, 8>>>(values, halves, pairs);  // @tile_launch
    tile_kernel<<<1, 8>>>(values, brains, pairs);  // @tile_again
    return cudaDeviceSynchronize();                // @tile_done
}
