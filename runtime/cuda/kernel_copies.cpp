#include "runtime/cuda/kernel_copies.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "runtime/cuda/entry_points.hpp"
#include "runtime/cuda/kernel_names.hpp"
#include "runtime/cuda/launches.hpp"
#include "runtime/shared/kernel_copy.hpp"

namespace pycudadbg::runtime {

// It is never unloaded, as a launch may still be running it.
struct LoadedCopy {
    std::span<char> file;
    std::uint64_t original = 0;  // These two are CUmodules.
    std::uint64_t module = 0;

    [[nodiscard]] kernel_copy::Header& header() const { return *reinterpret_cast<kernel_copy::Header*>(file.data()); }
    [[nodiscard]] std::span<kernel_copy::Item> items() const {
        return {reinterpret_cast<kernel_copy::Item*>(&header() + 1), header().items};
    }
};

namespace {

using ItemKind = kernel_copy::Item::Kind;
using Word = std::uint64_t;

constexpr int cuda_file_not_found = 301;
constexpr int most_threads_attribute = 0;

DriverFunction<Word*, std::size_t*, Word, const char*> find_variable{"cuModuleGetGlobal_v2"};
DriverFunction<int*, int, Word> get_attribute{"cuFuncGetAttribute"};

std::span<char> map_copy(std::uint32_t number, const call_log::Settings& settings) {
    std::array<char, sizeof(call_log::Text) + 16> path{};
    std::snprintf(path.data(), path.size(), "%s%u", settings.copy_path_prefix.data(), number);
    const int file = open(path.data(), O_RDONLY | O_CLOEXEC);
    if (file < 0) return {};
    const auto size = static_cast<std::size_t>(lseek(file, 0, SEEK_END));
    void* bytes = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
    close(file);
    return bytes == MAP_FAILED ? std::span<char>{} : std::span(static_cast<char*>(bytes), size);
}

int write_addresses(const LoadedCopy& copy) {
    for (const kernel_copy::Item& item : copy.items()) {
        if (item.kind > ItemKind::address_high_half) continue;
        Word address = 0;
        if (const int result = find_variable(&address, nullptr, copy.original, &copy.file[item.name])) return result;
        address += item.number;
        if (item.kind == ItemKind::address_high_half) address >>= 32U;
        std::memcpy(&copy.file[copy.header().cubin + item.place], &address, item.kind == ItemKind::address ? 8 : 4);
    }
    return cuda_success;
}

int point_at_traps(const LoadedCopy& copy, call_log::ConditionTraps& traps) {
    static DriverFunction<void*, std::size_t, unsigned> share{"cuMemHostRegister_v2"};
    static DriverFunction<Word*, void*, unsigned> address_on_gpu{"cuMemHostGetDevicePointer_v2"};
    static DriverFunction<Word, const void*, std::size_t> write{"cuMemcpyHtoD_v2"};
    constexpr unsigned mapped_for_all_contexts = 3;
    const auto gpu = static_cast<std::size_t>(current_device());
    if (gpu >= call_log::most_gpus) return call_log::cuda_out_of_resources;
    share(&traps, sizeof traps, mapped_for_all_contexts);  // It fails if that has been done.
    for (const kernel_copy::Item& item : copy.items()) {
        if (item.kind != ItemKind::trap) continue;
        Word trap = 0;
        Word pointer = 0;
        if (const int result = address_on_gpu(&trap, &traps[item.number][gpu], 0)) return result;
        if (const int result = find_variable(&pointer, nullptr, copy.module, &copy.file[item.name_in_copy]))
            return result;
        if (const int result = write(pointer, &trap, sizeof trap)) return result;
    }
    return cuda_success;
}

int load_module(std::uint32_t number, call_log::CallLog& log, LoadedCopy& copy) {
    static DriverFunction<Word*, const void*> load{"cuModuleLoadData"};
    static DriverFunction<Word> synchronize{"cuStreamSynchronize"};
    copy.file = map_copy(number, log.settings);
    if (copy.file.empty()) return cuda_file_not_found;
    if (const int result = write_addresses(copy)) return result;
    if (copy.header().cubin == 0) {
        copy.module = copy.original;
    } else if (const int result = load(&copy.module, &copy.file[copy.header().cubin])) {
        return result;
    }
    if (const int result = point_at_traps(copy, log.condition_traps)) return result;
    return synchronize(0);  // The pointers must have arrived, whichever stream the launch is on.
}

}  // namespace

std::uint64_t function_of(std::uint64_t kernel) {
    static DriverFunction<Word*, Word> convert{"cuKernelGetFunction"};
    Word function = 0;
    return convert(&function, kernel) == cuda_success ? function : kernel;
}

int load_copy(std::uint32_t number, std::uint64_t kernel, call_log::CallLog& log, KernelCopy& copy) {
    static DriverFunction<Word*, Word> module_of{"cuFuncGetModule"};
    static DriverFunction<Word*, Word, const char*> find_function{"cuModuleGetFunction"};
    copy.original = function_of(kernel);
    LoadedCopy loaded;
    if (const int result = module_of(&loaded.original, copy.original)) return result;

    const InternKey key = key_for_handle(InternKey::Of::loaded_copy, loaded.original).add(number);
    if (const auto* known = find_cached<const LoadedCopy*>(key)) {
        copy.module = *known;
    } else {
        if (const int result = load_module(number, log, loaded)) return result;
        auto* lasting = static_cast<LoadedCopy*>(std::malloc(sizeof loaded));
        if (lasting == nullptr) return cuda_not_found;
        copy.module = cache<const LoadedCopy*>(key, &(*lasting = loaded));
    }
    const std::span<char> file = copy.module->file;
    for (const kernel_copy::Item& item : copy.module->items()) {
        if (item.kind == ItemKind::kernel && text_of(kernel_name(kernel)) == &file[item.name])
            return find_function(&copy.function, copy.module->module, &file[item.name_in_copy]);
    }
    return cuda_not_found;
}

int KernelCopy::take_attributes() const {
    static DriverFunction<Word, int, int> set_attribute{"cuFuncSetAttribute"};
    // Those that a program can set: for shared memory, and for clusters.
    for (const int attribute : {8, 9, 11, 12, 13, 14, 15}) {
        int wanted = 0;
        int own = 0;
        const bool is_known = get_attribute(&wanted, attribute, original) == cuda_success &&
                              get_attribute(&own, attribute, function) == cuda_success;
        if (!is_known || wanted == own) continue;
        if (const int result = set_attribute(function, attribute, wanted)) return result;
    }
    return cuda_success;
}

int KernelCopy::take_constants(std::uint64_t stream) const {
    static DriverFunction<Word, Word, std::size_t, Word> copy_bytes{"cuMemcpyDtoDAsync_v2"};
    for (const kernel_copy::Item& item : module->items()) {
        if (item.kind != ItemKind::constant) continue;
        Word from = 0;
        Word to = 0;
        if (const int result = find_variable(&from, nullptr, module->original, &module->file[item.name])) return result;
        if (const int result = find_variable(&to, nullptr, module->module, &module->file[item.name_in_copy]))
            return result;
        if (const int result = copy_bytes(to, from, item.number, stream)) return result;
    }
    return cuda_success;
}

bool KernelCopy::has_constants() const {
    return std::ranges::count(module->items(), ItemKind::constant, &kernel_copy::Item::kind) > 0;
}

bool KernelCopy::can_have_block_of(std::uint64_t threads) const {
    int most = 0;
    int originals_most = 0;
    get_attribute(&most, most_threads_attribute, function);
    get_attribute(&originals_most, most_threads_attribute, original);
    return threads <= static_cast<std::uint64_t>(most) || most >= originals_most;
}

}  // namespace pycudadbg::runtime
