// A kernel that is slow to fault, with more work behind it than the driver's queue can hold.
#include <thread>
#include <vector>

namespace {

struct Ballast {
    char bytes[4000];
};

__global__ void slow_fault(int* nowhere, long long cycles) {
    for (const long long start = clock64(); clock64() - start < cycles;) {
    }
    *nowhere = 1;  // @slow_fault
    for (volatile int turn = 0; turn < 1000;) turn = turn + 1;
}

__global__ void light() {}
__global__ void heavy(Ballast /*ballast*/) {}

char* memory = nullptr;

template <class Work>
int flood(Work work, int threads = 1) {
    cudaMalloc(&memory, 64);
    work();  // Or loading its code would wait for the GPU.
    slow_fault<<<1, 1>>>(nullptr, 1'000'000'000);
    std::vector<std::thread> workers;
    for (int i = 0; i < threads; ++i) {
        workers.emplace_back([work] {
            for (int turn = 0; turn < 20'000; ++turn) work();
        });
    }
    for (std::thread& worker : workers) worker.join();
    return cudaDeviceSynchronize();
}

void launch_light() { light<<<1, 1>>>(); }

}  // namespace

// Or the launch that faults would wait for its code to be loaded.
extern "C" int warm_up() {
    cudaMalloc(&memory, 64);
    slow_fault<<<1, 1>>>(reinterpret_cast<int*>(memory), 0);
    return cudaDeviceSynchronize();
}

extern "C" int fault_after(int milliseconds) {
    constexpr long long cycles_in_millisecond = 2'000'000;  // Roughly.
    slow_fault<<<1, 1>>>(nullptr, milliseconds * cycles_in_millisecond);
    return cudaDeviceSynchronize();
}

extern "C" int launches() { return flood(launch_light); }
extern "C" int launches_from_threads() { return flood(launch_light, 8); }
extern "C" int large_arguments() {
    return flood([] { heavy<<<1, 1>>>({}); });
}
extern "C" int copies() {
    return flood([] { cudaMemcpyAsync(memory, memory + 32, 32, cudaMemcpyDeviceToDevice); });
}
extern "C" int fills() {
    return flood([] { cudaMemset(memory, 0, 32); });
}
