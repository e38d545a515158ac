// What instructions.txt was made from. See README.md.
#include <cuda_pipeline.h>

extern "C" {

// Each of these reads values[3 + places[0]].
__global__ void by_long(const float* values, const long* places, float* out) { *out = values[3 + *places]; }
__global__ void by_int(const float* values, const int* places, float* out) { *out = values[3 + *places]; }

#ifndef __CUDACC_DEBUG__
__global__ void each_kind(float4* wide, char* bytes, int* counts, short** generic, int limit) {
    __shared__ float staged[256];
    const int i = threadIdx.x;
    wide[i + 3] = wide[i - 5];
    bytes[i] = bytes[limit];
    atomicAdd(counts + i, 1);
    atomicAdd(reinterpret_cast<float*>(wide) + i + 77, atomicCAS(counts + 2 * i, 1, 2));
    volatile short* anywhere = generic[i];
    while (anywhere[-4] != 0) anywhere[3] = 1;
    __pipeline_memcpy_async(staged + i, counts + i + 40, 4);
    __syncthreads();
    if (i < limit) counts[i] = staged[limit];
}
#endif
}
