#include "runtime/checks/gpu_scanner.hpp"

#include "runtime/checks/guarded.hpp"
#include "runtime/checks/scan_compiler.hpp"
#include "runtime/cuda/check_hooks.hpp"
#include "runtime/cuda/graph_nodes.hpp"
#include "runtime/cuda/kernel_names.hpp"
#include "runtime/cuda/list.hpp"

namespace pycudadbg::runtime {
namespace {

constexpr const char* scan_kernel_name = "pycudadbg_scan";

struct LoadedScanner {
    std::uint64_t context_id = 0;  // Unlike the handle, it changes at a reset.
    Handle kernel = 0;             // 0 if it could not be loaded.
    std::uint64_t bases = 0;
    scan::Result* results = nullptr;
    unsigned most_blocks = 0;
};

Guarded<List<LoadedScanner>> loaded_scanners;

class CurrentContext {
public:
    explicit CurrentContext(std::uint64_t context) {
        static DriverFunction<std::uint64_t> push{"cuCtxPushCurrent_v2"};
        has_pushed_ = current_context() != context && push(context) == cuda_success;
    }
    CurrentContext(const CurrentContext&) = delete;
    CurrentContext& operator=(const CurrentContext&) = delete;
    ~CurrentContext() {
        static DriverFunction<std::uint64_t*> pop{"cuCtxPopCurrent_v2"};
        if (std::uint64_t popped = 0; has_pushed_) pop(&popped);
    }

private:
    bool has_pushed_;
};

int attribute_of_current_device(int attribute) {
    static DriverFunction<int*, int, int> ask{"cuDeviceGetAttribute"};
    int value = 0;
    ask(&value, attribute, current_device());
    return value;
}

// Gives the driver's result.
int load_scanner(const char* cubin, LoadedScanner& scanner, OperationLog& log) {
    static DriverFunction<void*, std::size_t, unsigned> share{"cuMemHostRegister_v2"};
    static DriverFunction<scan::Result**, void*, unsigned> address_on_gpu{"cuMemHostGetDevicePointer_v2"};
    static DriverFunction<Handle*, const char*> load{"cuModuleLoadData"};
    static DriverFunction<std::uint64_t*, std::size_t*, Handle, const char*> find_variable{"cuModuleGetGlobal_v2"};
    static DriverFunction<Handle*, Handle, const char*> find_kernel{"cuModuleGetFunction"};
    constexpr unsigned portable_and_mapped = 3;
    constexpr int already_shared = 712;
    Handle module = 0;
    int result = share(log.results.data(), sizeof log.results, portable_and_mapped);
    if (result == cuda_success || result == already_shared)
        result = address_on_gpu(&scanner.results, log.results.data(), 0);
    if (result == cuda_success) result = load(&module, cubin);
    if (result == cuda_success) result = find_variable(&scanner.bases, nullptr, module, "pycudadbg_bases");
    return result == cuda_success ? find_kernel(&scanner.kernel, module, scan_kernel_name) : result;
}

LoadedScanner make_scanner(std::uint64_t context_id, OperationLog& log) {
    enum Attribute { processors = 16, major = 75, minor = 76 };
    constexpr unsigned blocks_on_processor = 2;
    LoadedScanner scanner{.context_id = context_id,
                          .most_blocks = blocks_on_processor * attribute_of_current_device(processors)};
    const int architecture = 10 * attribute_of_current_device(major) + attribute_of_current_device(minor);
    char* cubin = compile_scan_kernel(architecture, depths_for(log), log);
    if (const int result = cubin == nullptr ? cuda_success : load_scanner(cubin, scanner, log);
        result != cuda_success) {
        static DriverFunction<int, const char**> name_error{"cuGetErrorName"};
        const char* name = "an error";
        name_error(result, &name);
        report_problem("loading the kernel that reads tensors gave ", name != nullptr ? name : "an error", log);
    }
    std::free(cubin);
    return scanner;
}

// That of the current context.
LoadedScanner current_scanner(OperationLog& log) {
    static DriverFunction<std::uint64_t, std::uint64_t*> get_context_id{"cuCtxGetId"};
    std::uint64_t id = current_context();
    get_context_id(0, &id);
    const auto scanners = loaded_scanners.lock();
    const LoadedScanner* known = std::ranges::find(*scanners, id, &LoadedScanner::context_id);
    if (known != scanners->end()) return *known;
    const LoadedScanner made = make_scanner(id, log);
    scanners->add(made);
    return made;
}

}  // namespace

bool is_scan_kernel(std::uint64_t handle) { return text_of(kernel_name(handle)) == scan_kernel_name; }

void prepare_scanner(std::uint64_t context, OperationLog& log) {
    const CurrentContext current(context);
    current_scanner(log);
}

bool queue_scans(scan::Batch& batch, unsigned entries, Place place, OperationLog& log) {
    using Size = unsigned;
    static DriverFunction<Handle, Size, Size, Size, Size, Size, Size, Size, Handle, void**, void**> launch{
        "cuLaunchKernel"};
    constexpr std::uint64_t bytes_for_block = 32U << 10U;
    const CurrentContext current(place.context);
    const LoadedScanner scanner = current_scanner(log);
    if (scanner.kernel == 0) return false;
    unsigned blocks = 0;
    for (scan::Batch::Entry& entry : std::span(batch.entries, entries)) {
        entry.first_block = blocks;
        entry.blocks = std::clamp<std::uint64_t>(entry.job.count * entry.job.format.size / bytes_for_block, 1,
                                                 scanner.most_blocks);
        blocks += entry.blocks;
    }
    batch.results = scanner.results;
    void* parameter = &batch;
    return launch(scanner.kernel, blocks, 1, 1, scan::Batch::threads_in_block, 1, 1, 0, place.stream, &parameter,
                  nullptr) == cuda_success;
}

bool queue_base(unsigned recording, std::optional<std::uint64_t> base, Place place, OperationLog& log) {
    static DriverFunction<std::uint64_t, std::uint64_t, std::uint64_t, unsigned> write{"cuStreamWriteValue64_v2"};
    const CurrentContext current(place.context);
    const LoadedScanner scanner = current_scanner(log);
    const std::uint64_t word = scanner.bases + recording % scan::Batch::most_recordings * sizeof(scan::Word);
    return scanner.kernel != 0 && write(place.stream, word, base ? *base + 1 : 0, 0) == cuda_success;
}

}  // namespace pycudadbg::runtime
