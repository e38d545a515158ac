// Stands in for the part of the CUDA driver that loads modules. It writes the cubin of each launch to a file.
#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <string>

using Word = std::uint64_t;

namespace {

constexpr int invalid_image = 200;
constexpr int not_supported = 801;

struct Function {
    const std::string* module;
    std::string name;
};

}  // namespace

extern "C" {

int cuInit(unsigned /*flags*/) { return 0; }
int cuGetExportTable() { return not_supported; }  // NVRTC then does without the cache.
int cuStreamSynchronize(Word /*stream*/) { return 0; }
int cuMemcpyHtoD_v2(Word /*to*/, Word /*from*/, Word /*bytes*/) { return 0; }

int cuDeviceComputeCapability(int* major, int* minor, int /*device*/) {
    *major = 9;
    *minor = 0;
    return 0;
}

int cuMemHostGetDevicePointer_v2(Word* on_gpu, Word on_host, unsigned /*flags*/) {
    *on_gpu = on_host;
    return 0;
}

int cuModuleLoadData(const std::string** module, const char* image) {
    if (std::strncmp(image, ELFMAG, SELFMAG) != 0) return invalid_image;
    Elf64_Ehdr header{};
    std::memcpy(&header, image, sizeof header);
    *module = new std::string(image, std::max(header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr),
                                              header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr)));
    return 0;
}

int cuModuleGetGlobal_v2(Word* address, Word* /*size*/, const std::string* /*module*/, const char* /*name*/) {
    *address = 0x1000;
    return 0;
}

int cuModuleGetFunction(const Function** function, const std::string* module, const char* name) {
    *function = new Function{module, name};
    return 0;
}

int cuFuncGetModule(const std::string** module, const Function* function) {
    *module = function->module;
    return 0;
}

int cuFuncGetName(const char** name, const Function* function) {
    *name = function->name.c_str();
    return 0;
}

int cuLaunchKernel(const Function* function) {
    static int launches = 0;
    std::ofstream(std::to_string(++launches) + ".cubin") << *function->module;
    return 0;
}
}
