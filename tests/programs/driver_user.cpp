// Reaches the driver as the CUDA runtime, a linked program and PyTorch do.
#include <dlfcn.h>

#include <chrono>
#include <cstdint>
#include <thread>

using Word = std::uint64_t;

extern "C" int cuInit(unsigned flags);
extern "C" int cuMemAlloc_v2(Word* address, Word bytes);

namespace {

template <class... Parameters>
auto entry_point(const char* name) {
    using Find = int (*)(const char*, void**, int, Word, int*);
    auto find = reinterpret_cast<Find>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2"));
    void* function = nullptr;
    find("cuGetProcAddress", &function, 12000, 0, nullptr);
    reinterpret_cast<Find>(function)(name, &function, 12000, 0, nullptr);
    return reinterpret_cast<int (*)(Parameters...)>(function);
}

}  // namespace

namespace c10 {
struct Device {
    std::int8_t type;
    std::int8_t index;
};
long memory_reported = 0;
void reportMemoryUsageToProfiler(void* /*start*/, long size, Word /*allocated*/, Word /*reserved*/, Device /*device*/) {
    memory_reported += size;
}
}  // namespace c10

namespace torch::autograd {
void thread_init(void (*work)(const char*), const char* kernel) { work(kernel); }
}  // namespace torch::autograd

extern "C" {

int cudaDeviceSynchronize() {
    static const auto synchronize = entry_point<>("cuCtxSynchronize");
    return synchronize();
}

int cudaGetDevice() {
    static const auto get_state = entry_point<>("cuDevicePrimaryCtxGetState");
    return get_state();
}

int cudaMallocManaged(Word bytes) {
    static const auto allocate = entry_point<Word*, Word, unsigned>("cuMemAllocManaged");
    Word address = 0;
    return allocate(&address, bytes, 1);
}

int cudaLaunchKernel(const char* kernel, unsigned blocks, Word stream) {
    static const auto launch =
        entry_point<const char*, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word>("cuLaunchKernel");
    return launch(kernel, blocks, 1, 1, 256, 1, 1, 0, stream, 0, 0);
}

int launch_scale(Word values, int count, float factor, Word stream) {
    static const auto launch =
        entry_point<const char*, Word, Word, Word, Word, Word, Word, Word, Word, void**, Word>("cuLaunchKernel");
    void* parameters[] = {&values, &count, &factor};
    return launch("_Z12scale_kernelPfif", 4, 1, 1, 256, 1, 1, 0, stream, parameters, 0);
}

// The size of a block that is freed is negative. It gives the total that the profiler has heard of.
long report_block(void* start, long size) {
    c10::reportMemoryUsageToProfiler(start, size, 0, 0, {1, 0});
    return c10::memory_reported;
}

void launch_many(const char* kernel, long count) {
    for (long i = 0; i < count; ++i) cudaLaunchKernel(kernel, 1, 0);
}

void poll_for_ever() {
    while (cudaGetDevice() == 0) std::this_thread::yield();
}

void synchronize_for_seconds(int seconds) {
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(seconds);
    while (std::chrono::steady_clock::now() < end) cudaDeviceSynchronize();
}

int allocate_linked(Word bytes) {
    Word address = 0;
    const int result = cuInit(0) + cuMemAlloc_v2(&address, bytes);  // @linked_call
    return result;                                                  // @after_linked_call
}

void run_backward(const char* kernel, int is_autograd) {
    const auto work = [](const char* name) { cudaLaunchKernel(name, 4, 0); };
    cudaGetDevice();
    (is_autograd != 0 ? std::thread(torch::autograd::thread_init, +work, kernel) : std::thread(work, kernel)).join();
}
}
