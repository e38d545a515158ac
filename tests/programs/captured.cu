// Kernels that need each part of a capture, for ctypes.
#include <cooperative_groups.h>

struct Rows {
    int count;
    const float* const* each;  // In GPU memory.
};

__constant__ float gain = 2;
__device__ float offsets[4];
__device__ unsigned launches;

// It has more shared memory than a kernel gets unasked.
__global__ void add_rows(Rows rows, const float* offset, float* out, int n) {
    extern __shared__ float sums[];
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    float& sum = sums[threadIdx.x * 64];
    sum = *offset;
    for (int row = 0; i < n && row < rows.count; ++row) sum += rows.each[row][i];
    if (i < n) out[i] = gain * sum + static_cast<float>(i % 3);  // @captured-store
    if (i == 0) ++launches;
}

__global__ void read_neighbour(const float* in, float* out) {
    __shared__ float own;
    own = in[blockIdx.x];
#if __CUDA_ARCH__ >= 900
    const auto cluster = cooperative_groups::this_cluster();
    cluster.sync();
    const float other = *cluster.map_shared_rank(&own, (cluster.block_rank() + 1) % cluster.num_blocks());
    cluster.sync();
    out[blockIdx.x] = other;
#endif
}

__global__ void shift(const float* in, float* out, int distance) {
    out[threadIdx.x] = in[threadIdx.x + distance];  // @captured-overrun
}

__global__ void race(float* out) {
    volatile __shared__ float last;
    last = static_cast<float>(threadIdx.x);  // @captured-race
    out[threadIdx.x] = last;
}

__global__ void sample(cudaTextureObject_t texture, float* out) { *out = tex1Dfetch<float>(texture, 0); }

extern "C" {

void launch_add_rows(const float* const* rows, long count, float* out, long n, cudaStream_t stream) {
    constexpr int shared_bytes = 64 << 10;
    static const float* offset = [] {
        const float values[] = {1, 2, 3, 4};
        float* address = nullptr;
        cudaMemcpyToSymbol(offsets, values, sizeof values);
        cudaGetSymbolAddress(reinterpret_cast<void**>(&address), offsets);
        cudaFuncSetAttribute(add_rows, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
        return address + 2;
    }();
    add_rows<<<(n + 255) / 256, 256, shared_bytes, stream>>>({static_cast<int>(count), rows}, offset, out, n);
}

void launch_read_neighbour(const float* in, float* out, long n, cudaStream_t stream) {
    cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {4, 1, 1};
    const cudaLaunchConfig_t configuration{dim3(n), dim3(1), 0, stream, &cluster, 1};
    cudaLaunchKernelEx(&configuration, read_neighbour, in, out);
}

void launch_shift(const float* in, float* out, long distance, cudaStream_t stream) {
    shift<<<1, 128, 0, stream>>>(in, out, distance);
}

void launch_race(float* out, cudaStream_t stream) { race<<<1, 128, 0, stream>>>(out); }

void launch_sample(float* in, float* out, cudaStream_t stream) {
    cudaResourceDesc resource{cudaResourceTypeLinear};
    resource.res.linear = {in, cudaCreateChannelDesc<float>(), sizeof(float)};
    const cudaTextureDesc description{};
    cudaTextureObject_t texture = 0;
    cudaCreateTextureObject(&texture, &resource, &description, nullptr);
    sample<<<1, 1, 0, stream>>>(texture, out);
}
}
