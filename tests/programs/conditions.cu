// Kernels whose breakpoints have conditions. Their results depend on every kind of variable that a module can have.
#include <cstdio>

#include "conditions.cuh"

#define POISONED_INDEX 77

__device__ unsigned long long threads_run;
static __device__ int offsets[2] = {1, 2};
__constant__ float gain;
__managed__ int launches;

namespace {

__device__ int count_call() {
    static int calls;
    return atomicAdd(&calls, 1);  // @count_call
}

template <class T>
__global__ void weigh(T* values, int count, int* calls) {
    extern __shared__ char scratch[];
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    T x = i == POISONED_INDEX ? T(0) / T(0) : T(i % 1000);
    values[i] = x * gain + offsets[i % 2];  // @weigh
    if (i % 2 == 0)
        values[i] = clamped(values[i], T(500));  // @lone_body
    else
        values[i] += 1 +          // @lone_else
                     (T)(i % 3);  // @mid_statement
    if (threadIdx.x == 0) atomicAdd(&threads_run, blockDim.x);
    if (i == 0) *calls = count_call() + 1, launches += 1, scratch[60000] = 1;
}

__global__ void idle_kernel(int* out) {
    *out = 1;  // @idle_kernel
}

constexpr int shared_bytes = 64000;  // More than a kernel gets unasked.
int* calls = nullptr;
cudaStream_t stream;
cudaGraphExec_t graph;

}  // namespace

float* values = nullptr;
int count = 0;

extern "C" void set_gain(float value) { cudaMemcpyToSymbol(gain, &value, sizeof value); }

extern "C" void prepare(int threads) {
    count = threads;
    cudaMalloc(&values, count * sizeof(double));
    cudaMalloc(&calls, sizeof(int));
    cudaStreamCreate(&stream);
    cudaFuncSetAttribute(weigh<float>, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
    cudaFuncSetAttribute(weigh<double>, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
    set_gain(2);
}

extern "C" void launch() {
    weigh<<<(count + 255) / 256, 256, shared_bytes, stream>>>(values, count, calls);  // @launch_weigh
}

extern "C" void launch_doubles() {
    weigh<<<(count + 255) / 256, 256, shared_bytes, stream>>>(reinterpret_cast<double*>(values), count, calls);
}

extern "C" void launch_idle() {
    idle_kernel<<<1, 1, 0, stream>>>(calls);  // @launch_idle_kernel
}

extern "C" void capture() {
    cudaGraph_t captured;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    launch();
    cudaStreamEndCapture(stream, &captured);
    cudaGraphInstantiate(&graph, captured);
    cudaGraphDestroy(captured);
}

extern "C" void replay() { cudaGraphLaunch(graph, stream); }

extern "C" void report() {
    float some[4];
    int calls_made = 0;
    unsigned long long threads = 0;
    const int result = cudaDeviceSynchronize();
    cudaMemcpy(some, values + 100, sizeof some, cudaMemcpyDeviceToHost);  // @report
    cudaMemcpy(&calls_made, calls, sizeof calls_made, cudaMemcpyDeviceToHost);
    cudaMemcpyFromSymbol(&threads, threads_run, sizeof threads);
    printf("%d: %g %g %g %g, %llu threads, %d calls, %d launches\n", result, some[0], some[1], some[2], some[3],
           threads, calls_made, launches);
    fflush(stdout);
}
