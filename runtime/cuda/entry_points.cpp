#include "runtime/cuda/entry_points.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstring>

#include "runtime/cuda/linked_names.hpp"
#include "runtime/cuda/nvrtc_watch.hpp"

PYCUDADBG_DEFINE_STUBS(pycudadbg_stubs, PYCUDADBG_LINKED_NAMES, "8192", pycudadbg_intercept)
PYCUDADBG_DEFINE_SWITCH(dlsym, pycudadbg_choose_dlsym)

namespace pycudadbg::runtime {
namespace {

using LookUp = void* (*)(void* handle, const char* symbol);

constexpr std::string_view linked_names = PYCUDADBG_LINKED_NAMES;
constexpr std::size_t linked_count = std::ranges::count(linked_names, ',') + 1;
static_assert(call_log::most_entry_points == 8192, "there must be a stub for each");

std::array<EntryPoint, call_log::most_entry_points> entry_points;
std::atomic<std::size_t> entry_points_taken = linked_count;

LookUp real_dlsym() {
    static std::atomic<LookUp> found;
    if (found.load(std::memory_order_relaxed) == nullptr) {
        // A library that is preloaded after us may have a dlsym too.
        const auto from_libc = reinterpret_cast<LookUp>(dlvsym(RTLD_NEXT, "dlsym", processor::oldest_glibc_version));
        found = reinterpret_cast<LookUp>(from_libc(RTLD_NEXT, "dlsym"));
    }
    return found.load(std::memory_order_relaxed);
}

std::size_t index_at(std::uintptr_t address) {
    return (address - reinterpret_cast<std::uintptr_t>(pycudadbg_stubs)) / processor::stub_size;
}

bool is_stub(const void* function) {
    return index_at(reinterpret_cast<std::uintptr_t>(function)) < entry_points.size();
}

bool is_driver_file(const char* path) {
    const char* slash = std::strrchr(path, '/');
    return std::string_view(slash == nullptr ? path : slash + 1).starts_with("libcuda.so");
}

bool is_in_driver(const void* function) {
    Dl_info place{};
    return dladdr(function, &place) != 0 && is_driver_file(place.dli_fname);
}

void* driver_handle() {
    static std::atomic<void*> handle;
    if (handle != nullptr) return handle;
    const char* path = nullptr;
    dl_iterate_phdr(
        [](dl_phdr_info* library, std::size_t /*size*/, void* found) {
            if (is_driver_file(library->dlpi_name)) *static_cast<const char**>(found) = library->dlpi_name;
            return 0;
        },
        &path);
    if (path != nullptr) handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    return handle;
}

std::string_view linked_name(std::size_t index) {
    std::string_view rest = linked_names;
    for (; index > 0; --index) rest.remove_prefix(rest.find(',') + 1);
    return {rest.data(), std::min(rest.find(','), rest.size())};
}

bool names_per_thread_stream(std::string_view symbol) { return symbol.ends_with("_ptsz") || symbol.ends_with("_ptds"); }

bool bind_linked(EntryPoint& entry) {
    copy_text(linked_name(entry.index()), entry.symbol);
    entry.role = role_of(entry.name());
    entry.has_per_thread_stream = names_per_thread_stream(entry.symbol.data());
    void* next = real_dlsym()(RTLD_NEXT, entry.symbol.data());
    entry.function = next != nullptr ? next : driver_function(entry.symbol.data());
    return entry.function != nullptr;
}

void* look_up_in_scope(void* handle, const char* symbol) {
    void* found = real_dlsym()(handle, symbol);
    // A program that probes for the driver must not find us instead.
    if (is_stub(found)) return driver_function(symbol) != nullptr ? found : real_dlsym()(RTLD_NEXT, symbol);
    if (found == nullptr || !is_in_driver(found)) return found;
    return stub_for(found, symbol, 0, names_per_thread_stream(symbol));
}

void* look_up_in_nvrtc(void* handle, const char* symbol) {
    return watch_in_nvrtc(symbol, real_dlsym()(handle, symbol));
}

}  // namespace

bool EntryPoint::has_narrow_arguments() const {
    constexpr int first_wide_version = 3020;
    static constexpr auto widened = std::to_array<std::string_view>(
        {"cuDeviceTotalMem", "cuMemAlloc", "cuMemAllocHost", "cuMemAllocPitch", "cuMemFree", "cuMemcpyDtoD",
         "cuMemcpyDtoDAsync", "cuMemcpyDtoH", "cuMemcpyDtoHAsync", "cuMemcpyHtoD", "cuMemcpyHtoDAsync", "cuMemsetD32",
         "cuMemsetD8"});
    return cuda_version < first_wide_version && std::ranges::count(widened, std::string_view(symbol.data())) > 0;
}

std::uint32_t EntryPoint::index() const { return this - entry_points.data(); }

EntryPoint* entry_point_for(const Arguments& arguments) {
    EntryPoint& entry = entry_points[index_at(arguments.within_stub)];
    return entry.function.load(std::memory_order_acquire) != nullptr || bind_linked(entry) ? &entry : nullptr;
}

void* stub_for(void* function, const char* symbol, int cuda_version, bool has_per_thread_stream) {
    // The CUDA runtime checks the tables that this one gives against the driver, so it is left wholly alone.
    if (function == nullptr || is_stub(function) || base_name(symbol) == "cuGetExportTable") return function;

    const auto stub_at = [](std::size_t index) { return pycudadbg_stubs + index * processor::stub_size; };
    for (std::size_t index = linked_count; index < std::min(entry_points_taken.load(), entry_points.size()); ++index) {
        const EntryPoint& known = entry_points[index];
        if (known.function == function && known.has_per_thread_stream == has_per_thread_stream &&
            (known.cuda_version == 0) == (cuda_version == 0) && std::strcmp(known.symbol.data(), symbol) == 0)
            return stub_at(index);
    }
    const std::size_t index = entry_points_taken++;
    if (index >= entry_points.size()) return function;
    EntryPoint& entry = entry_points[index];
    copy_text(symbol, entry.symbol);
    entry.role = role_of(entry.name());
    entry.has_per_thread_stream = has_per_thread_stream;
    entry.cuda_version = cuda_version;
    entry.function = function;
    return stub_at(index);
}

void* function_in(void* library, const char* symbol) {
    void* function = library == nullptr ? nullptr : real_dlsym()(library, symbol);
    dlerror();  // The program has not failed at anything.
    return function;
}

void* driver_function(const char* symbol) { return function_in(driver_handle(), symbol); }

// Python loads a module's libraries outside the global scope, which is all that RTLD_NEXT searches.
void* function_for_caller(const void* caller, const char* symbol) {
    void* function = real_dlsym()(RTLD_NEXT, symbol);
    if (Dl_info place{}; function == nullptr && dladdr(caller, &place) != 0) {
        void* library = dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
        if (library != nullptr) function = real_dlsym()(library, symbol);
    }
    dlerror();
    return function;
}

std::uint64_t count_missed_entry_points() {
    return std::max(entry_points_taken.load(), entry_points.size()) - entry_points.size();
}

// RTLD_NEXT and RTLD_DEFAULT mean something else to each caller, so what is not the driver's goes straight on.
extern "C" [[gnu::used]] LookUp pycudadbg_choose_dlsym(void* handle, const char* symbol) {
    if (handle != RTLD_NEXT && is_watched_in_nvrtc(symbol) && real_dlsym()(handle, symbol) != nullptr)
        return look_up_in_nvrtc;
    const bool may_be_drivers = symbol[0] == 'c' && symbol[1] == 'u' && symbol[2] >= 'A' && symbol[2] <= 'Z';
    if (!may_be_drivers) return real_dlsym();
    if (handle != RTLD_DEFAULT && handle != RTLD_NEXT) return look_up_in_scope;
    void* global = real_dlsym()(RTLD_DEFAULT, symbol);
    const bool is_ours_to_answer = is_stub(global)
                                       ? driver_function(symbol) == nullptr
                                       : handle == RTLD_DEFAULT && global != nullptr && is_in_driver(global);
    return is_ours_to_answer ? look_up_in_scope : real_dlsym();
}

}  // namespace pycudadbg::runtime
