#include "runtime/checks/scan_compiler.hpp"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "runtime/cuda/entry_points.hpp"

namespace pycudadbg::runtime {
namespace {

// The kernel's file, and then its headers.
#include "scan_sources.inc"

using NvrtcProgram = void*;
using NvrtcTexts = const char* const*;

// The one that the program has loaded, or else any that the loader can find.
void* open_nvrtc() {
    for (const int loading : {RTLD_NOLOAD, 0}) {
        for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so"}) {
            if (void* library = dlopen(name, RTLD_LAZY | loading)) return library;
        }
    }
    dlerror();
    return nullptr;
}

template <class... Parameters>
bool call_nvrtc(void* library, const char* symbol, Parameters... arguments) {
    const auto function = reinterpret_cast<int (*)(Parameters...)>(function_in(library, symbol));
    return function != nullptr && function(arguments...) == 0;
}

// Its log or its cubin, which the caller frees.
char* product_of(void* library, NvrtcProgram program, const char* get_size, const char* get) {
    std::size_t size = 0;
    auto* product =
        call_nvrtc(library, get_size, program, &size) ? static_cast<char*>(std::calloc(size + 1, 1)) : nullptr;
    if (product != nullptr) call_nvrtc(library, get, program, product);
    return product;
}

}  // namespace

char* compile_scan_kernel(int architecture, Depths depths, OperationLog& log) {
    void* nvrtc = open_nvrtc();
    NvrtcProgram program = nullptr;
    if (nvrtc == nullptr ||
        !call_nvrtc(nvrtc, "nvrtcCreateProgram", &program, scan_texts.front(), scan_names.front(),
                    static_cast<int>(scan_texts.size() - 1), NvrtcTexts{&scan_texts[1]}, NvrtcTexts{&scan_names[1]})) {
        report_problem("the program has not loaded libnvrtc, and the loader finds none", "", log);
        return nullptr;
    }
    std::array<std::array<char, 32>, 3> own{};
    std::snprintf(own[0].data(), own[0].size(), "-arch=sm_%d", architecture);
    std::snprintf(own[1].data(), own[1].size(), "-DINPUT_DEPTH=%d", static_cast<int>(depths.of_inputs));
    std::snprintf(own[2].data(), own[2].size(), "-DOUTPUT_DEPTH=%d", static_cast<int>(depths.of_outputs));
    const std::array<const char*, 5> options = {own[0].data(), own[1].data(), own[2].data(), "-std=c++17",
                                                "-default-device"};
    char* cubin = nullptr;
    if (call_nvrtc(nvrtc, "nvrtcCompileProgram", program, static_cast<int>(options.size()), options.data())) {
        cubin = product_of(nvrtc, program, "nvrtcGetCUBINSize", "nvrtcGetCUBIN");
    } else {
        char* messages = product_of(nvrtc, program, "nvrtcGetProgramLogSize", "nvrtcGetProgramLog");
        report_problem("NVRTC could not compile the kernel that reads tensors: ", messages != nullptr ? messages : "",
                       log);
        std::free(messages);
    }
    call_nvrtc(nvrtc, "nvrtcDestroyProgram", &program);
    return cubin;
}

}  // namespace pycudadbg::runtime
