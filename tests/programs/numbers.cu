// Kernels whose numbers go wrong. Python calls the launchers through ctypes.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

__device__ int own_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void root_kernel(const float* values, float* roots, int count) {
    const int index = own_index();
    if (index >= count) return;
    const float value = values[index];
    roots[index] = sqrtf(value);  // @root
}

__global__ void halve_ratio_kernel(__half* values, int count) {
    if (own_index() < count)
        values[own_index()] = __hdiv(values[own_index()], values[own_index()] + values[own_index()]);
}

struct Views {
    int count;
    void* values;
    void* logarithms;
};

__global__ void log_kernel(Views views) {
    if (own_index() < views.count)
        static_cast<__nv_bfloat16*>(views.logarithms)[own_index()] =
            logf(static_cast<double*>(views.values)[own_index()]);
}

__global__ void copy_kernel(float* values, float* copies, int count) {
    if (own_index() < count) copies[own_index()] = values[own_index()];
}

__global__ void sum_kernel(const float* values, float* sums, int count) {
    if (own_index() < count) atomicAdd(&sums[own_index() % 4], values[own_index()]);
}

__global__ void racy_sum_kernel(const float* values, volatile float* sums, int count) {
    if (own_index() < count) sums[own_index() % 64] += values[own_index()];
}

// The second version of each drops one element, or rounds in another way.
__global__ void scale_kernel(const float* values, float* scaled, int count, int version) {
    if (own_index() < count) scaled[own_index()] = version == 2 && own_index() == 777 ? 0 : values[own_index()] * 3;
}

__global__ void third_kernel(const float* values, float* thirds, int count) {
    if (own_index() < count) thirds[own_index()] = values[own_index()] / 3;
}

__global__ void fast_third_kernel(const float* values, float* thirds, int count) {
    if (own_index() < count) thirds[own_index()] = values[own_index()] * 0.3333F;
}

#define OVER(count) <<<((count) + 255) / 256, 256, 0, stream>>>

extern "C" {

void root(float* values, float* roots, int count, cudaStream_t stream) {
    root_kernel OVER(count)(values, roots, count);
}
void halve_ratio(__half* values, int count, cudaStream_t stream) { halve_ratio_kernel OVER(count)(values, count); }
void logarithm(void* values, void* logarithms, int count, cudaStream_t stream) {
    log_kernel OVER(count)({count, values, logarithms});
}
void copy(float* values, float* copies, int count, cudaStream_t stream) {
    copy_kernel OVER(count)(values, copies, count);
}
void sum(float* values, float* sums, int count, cudaStream_t stream) { sum_kernel OVER(count)(values, sums, count); }
void racy_sum(float* values, float* sums, int count, cudaStream_t stream) {
    racy_sum_kernel OVER(count)(values, sums, count);
}
void scale(float* values, float* scaled, int count, int version, cudaStream_t stream) {
    scale_kernel OVER(count)(values, scaled, count, version);
}

void third(float* values, float* thirds, int count, int version, cudaStream_t stream) {
    (version == 2 ? fast_third_kernel : third_kernel) OVER(count)(values, thirds, count);
}

// Through memory that PyTorch knows nothing of.
void root_in_own_memory(float* values, int count, cudaStream_t stream) {
    static float* roots = nullptr;
    if (roots == nullptr) cudaMalloc(&roots, count * sizeof(float));
    root_kernel OVER(count)(values, roots, count);
}
}
