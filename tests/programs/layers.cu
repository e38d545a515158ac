// Kernels for a model whose faults and hangs come from its data. Python calls the launchers through ctypes.

__global__ void gather_kernel(const float* values, const long* places, float* gathered, int count) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) gathered[index] = values[places[index]];  // @gather
}

__global__ void scatter_kernel(const float* values, const long* places, float* scattered, int count) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) scattered[places[index]] = values[index];  // @scatter
}

// Each of the rest hangs while its flag is set, and the host can clear that.

__global__ void barrier_kernel(const volatile int* flag, int* done) {
    // clang-format off
    if (threadIdx.x < 32) while (*flag != 0) {}  // @flag_wait
    // clang-format on
    __syncthreads();  // @barrier
    atomicAdd(done, 1);
}

__global__ void lock_kernel(const volatile int* flag, int* done) {
    // clang-format off
    if (threadIdx.x % 32 == 0) while (atomicCAS(done + 1, 7, 7) != 7 && *flag != 0) {}  // @lock
    // clang-format on
    if (threadIdx.x % 32 == 0) atomicAdd(done, 1);
}

// It has more blocks than the GPU has room for, so the last never arrive.
__global__ void grid_wait_kernel(const volatile int* flag, volatile int* arrived) {
    if (threadIdx.x == 0) {
        atomicAdd(const_cast<int*>(arrived), 1);
        // clang-format off
        while (*arrived < gridDim.x && *flag != 0) {}  // @grid_wait
        // clang-format on
    }
    __syncthreads();  // @grid_barrier
    if (threadIdx.x == 1) arrived[1] = 1;
}

extern "C" {

void gather(const float* values, const long* places, float* gathered, int count, cudaStream_t stream) {
    gather_kernel<<<(count + 255) / 256, 256, 0, stream>>>(values, places, gathered, count);
}

void scatter(const float* values, const long* places, float* scattered, int count, cudaStream_t stream) {
    scatter_kernel<<<(count + 255) / 256, 256, 0, stream>>>(values, places, scattered, count);
}

void barrier(const int* flag, int* done, cudaStream_t stream) { barrier_kernel<<<1, 128, 0, stream>>>(flag, done); }
void lock(const int* flag, int* done, cudaStream_t stream) { lock_kernel<<<2, 64, 0, stream>>>(flag, done); }
void grid_wait(const int* flag, int* done, cudaStream_t stream) {
    grid_wait_kernel<<<8192, 256, 0, stream>>>(flag, done);
}
}
