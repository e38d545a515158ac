// Stands in for the CUDA driver. A handle is the address of its kernel's name.
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <utility>

using Word = std::uint64_t;

namespace {

constexpr int invalid_value = 1;
constexpr int out_of_memory = 2;
constexpr int not_found = 500;
constexpr int not_ready = 600;
constexpr int capture_invalidated = 901;
constexpr int wrong_thread = 908;

int fault = 0;
int calls_until_fault = 0;
int driver_version = 13000;
Word capturing_stream = 0;
int result_of_capture = 0;
int stream_waits = 0;

int result_of_work() { return calls_until_fault-- > 0 ? 0 : fault; }

std::string_view setting(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

int allocate_per_thread(Word* address, Word /*bytes*/) {
    *address = 0x2000;
    return 0;
}

}  // namespace

extern "C" {

// driver_work.cpp has these.
Word current_context();
void begin_graph();
void* end_graph();
void queue_replay();
void queue_kernel(const char* function, std::array<unsigned, 7> sizes, void** parameters, bool is_captured);

// Later calls give `result`. If it is asked for GPU cores, it writes the file as one, as the real driver would: it then
// ends the program, or lets a few more calls succeed.
void pretend_fault(int result, const char* gpu_core) {
    fault = result;
    if (gpu_core == nullptr || setting("CUDA_ENABLE_COREDUMP_ON_EXCEPTION") != "1") return;
    const std::string_view flags = setting("CUDA_COREDUMP_GENERATION_FLAGS");
    std::string name(setting("CUDA_COREDUMP_FILE"));
    name.replace(name.find("%p"), 2, std::to_string(getpid()));
    std::filesystem::copy_file(gpu_core, flags.find("gzip_compress") == std::string_view::npos ? name : name + ".gz");
    if (flags.find("skip_abort") == std::string_view::npos) std::abort();
    calls_until_fault = 20;
}

void pretend_version(int cuda_version) { driver_version = cuda_version; }
void pretend_capture_fails(int result) { result_of_capture = result; }
int count_stream_waits() { return stream_waits; }

// As the real one does under cuda-gdb.
int start_helper() {
    const pid_t helper = fork();
    if (helper == 0) _exit(execlp("true", "true", nullptr));
    int status = -1;
    waitpid(helper, &status, 0);
    return status;
}

int cuInit(unsigned flags) { return flags == 0 ? 0 : invalid_value; }
int cuCtxSynchronize() { return result_of_work(); }
int cuStreamQuery(Word /*stream*/) { return result_of_work(); }
int cuEventSynchronize(Word /*event*/) { return result_of_work(); }
int cuMemcpyDtoH_v2(Word /*to*/, Word /*from*/, Word /*bytes*/) { return result_of_work(); }
int cuEventQuery(Word /*event*/) { return not_ready; }
int cuDevicePrimaryCtxGetState() { return 0; }
int cuModuleUnload(Word /*module*/) { return 0; }

int cuGraphLaunch(Word /*graph*/, Word /*stream*/) {
    queue_replay();
    return fault;
}

int cuDriverGetVersion(int* cuda_version) {
    *cuda_version = driver_version;
    return 0;
}

int cuStreamSynchronize(Word /*stream*/) {
    ++stream_waits;
    if (capturing_stream != 0) result_of_capture = capture_invalidated;
    return result_of_work();
}

// Streams from 0x100 up are another context's.
int cuStreamGetCtx(Word stream, Word* context) {
    *context = stream < 0x100 ? current_context() : 0xd0;
    return 0;
}

int cuCtxGetCurrent(Word* context) {
    *context = current_context();
    return 0;
}

int cuDeviceGetCount(int* count) {
    *count = 1;
    return 0;
}

int cuDeviceGetName(char* name, int size, int /*device*/) {
    std::strncpy(name, "Test GPU", size);
    return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
    *value = attribute;
    return 0;
}

int cuDeviceTotalMem(std::uint32_t* bytes, int /*device*/) {
    *bytes = 32;
    return 0;
}

int cuDeviceTotalMem_v2(Word* bytes, int /*device*/) {
    *bytes = 64;
    return 0;
}

int cuMemAlloc_v2(Word* address, Word bytes) {
    *address = 0x1000;
    return bytes > Word{1} << 40U ? out_of_memory : 0;
}

int cuMemAllocManaged(Word* address, Word bytes, unsigned /*flags*/) { return cuMemAlloc_v2(address, bytes); }

int cuModuleGetFunction(const char** function, Word /*module*/, const char* name) {
    *function = strdup(name);
    return 0;
}

int cuFuncGetName(const char** name, const char* function) {
    *name = function;
    return 0;
}

// It answers with its last argument, which is on the stack.
int cuLaunchKernel(const char* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x, unsigned y,
                   unsigned z, unsigned shared, Word stream, void** parameters, Word extra) {
    queue_kernel(function, {grid_x, grid_y, grid_z, x, y, z, shared}, parameters,
                 stream != 0 && stream == capturing_stream);
    return fault != 0 ? fault : static_cast<int>(extra);
}

int cuLaunchKernelEx(Word /*configuration*/, Word /*function*/, Word /*parameters*/, Word /*extra*/) { return fault; }

int cuStreamBeginCapture_v2(Word stream, int /*mode*/) {
    capturing_stream = stream;
    begin_graph();
    return 0;
}

int cuStreamBeginRecaptureToGraph(Word stream) { return cuStreamBeginCapture_v2(stream, 0); }

int cuStreamEndCapture(Word /*stream*/, void** graph) {
    if (graph != nullptr) *graph = end_graph();
    if (result_of_capture != wrong_thread) capturing_stream = 0;
    return std::exchange(result_of_capture, 0);
}

int cuStreamDestroy_v2(Word stream) {
    if (stream == capturing_stream) capturing_stream = 0;
    return 0;
}

int cuStreamIsCapturing(Word stream, int* status) {
    *status = stream == capturing_stream ? 1 : 0;
    return 0;
}

int cuGetExportTable(Word* table, Word identifier) {
    *table = identifier + 1;
    return 0;
}

// From a CUDA that does not exist yet.
Word cuFutureSum(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, double scale, float offset) {
    errno = E2BIG;
    return static_cast<Word>(static_cast<double>(a + b + c + d + e + f + g + h) * scale + offset);
}

int cuGetProcAddress_v2(const char* name, void** function, int version, Word flags, int* status);

int cuGetProcAddress(const char* name, void** function, int version, Word flags) {
    const auto any = [](auto* typed) { return reinterpret_cast<void*>(typed); };
    const std::map<std::string, void*> functions = {
        {"cuCtxGetCurrent", any(cuCtxGetCurrent)},
        {"cuCtxSynchronize", any(cuCtxSynchronize)},
        {"cuDevicePrimaryCtxGetState", any(cuDevicePrimaryCtxGetState)},
        {"cuDeviceTotalMem", version < 3020 ? any(cuDeviceTotalMem) : any(cuDeviceTotalMem_v2)},
        {"cuFutureSum", any(cuFutureSum)},
        {"cuGetExportTable", any(cuGetExportTable)},
        {"cuGetProcAddress", version < 12000 ? any(cuGetProcAddress) : any(cuGetProcAddress_v2)},
        {"cuLaunchKernel", any(cuLaunchKernel)},
        {"cuMemAlloc", flags == 2 ? any(allocate_per_thread) : any(cuMemAlloc_v2)},
        {"cuMemAllocManaged", any(cuMemAllocManaged)},
    };
    *function = functions.contains(name) ? functions.at(name) : nullptr;
    return *function == nullptr ? not_found : 0;
}

int cuGetProcAddress_v2(const char* name, void** function, int version, Word flags, int* status) {
    const int result = cuGetProcAddress(name, function, version, flags);
    if (status != nullptr) *status = result == 0 ? 0 : 1;
    return result;
}
}
