// pycudadbg-nvrtc LIBRARY RECIPE CUBIN: compiles with that NVRTC, and prints its messages. The recipe is a file of an
// NvrtcRecipe's fields, with NULs between them.
#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "core/jit/nvrtc_recipe.hpp"
#include "core/util/files.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

class Nvrtc {
public:
    explicit Nvrtc(const char* file) : library_(dlopen(file, RTLD_NOW)) {
        if (library_ == nullptr) throw std::runtime_error(dlerror());
    }

    // Says whether it succeeded.
    template <class... Arguments>
    bool call(const std::string& name, Arguments... arguments) const {
        const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name.c_str()));
        return function != nullptr && function(arguments...) == 0;
    }

    [[nodiscard]] std::string fetch(const std::string& name, void* program) const {
        std::size_t size = 0;
        call(name + "Size", program, &size);
        std::string bytes(size, '\0');
        call(name, program, bytes.data());
        return bytes;
    }

private:
    void* library_;
};

std::vector<const char*> c_strings(const std::vector<std::string>& texts) {
    std::vector<const char*> pointers(texts.size());
    std::ranges::transform(texts, pointers.begin(), &std::string::c_str);
    return pointers;
}

bool compile_with_nvrtc(const Nvrtc& nvrtc, const NvrtcRecipe& recipe, const Path& cubin) {
    void* program = nullptr;
    const auto headers = static_cast<int>(std::min(recipe.headers.size(), recipe.header_names.size()));
    if (!nvrtc.call("nvrtcCreateProgram", &program, recipe.source.c_str(), "debug-form.cu", headers,
                    c_strings(recipe.headers).data(), c_strings(recipe.header_names).data()))
        throw std::runtime_error("NVRTC does not take the program");
    for (const std::string& instance : recipe.instances)
        nvrtc.call("nvrtcAddNameExpression", program, instance.c_str());
    const bool is_compiled = nvrtc.call("nvrtcCompileProgram", program, static_cast<int>(recipe.options.size()),
                                        c_strings(recipe.options).data());
    std::puts(nvrtc.fetch("nvrtcGetProgramLog", program).c_str());
    if (is_compiled) write_file(cubin, {nvrtc.fetch("nvrtcGetCUBIN", program)});
    return is_compiled;
}

}  // namespace
}  // namespace pycudadbg::core

int main(int count, char** arguments) try {
    using namespace pycudadbg::core;
    if (count != 4) return EXIT_FAILURE;
    const std::string text = read_file(arguments[2]).value_or("");
    const auto fields = split(text, '\0');
    NvrtcRecipe recipe;
    recipe.add(std::vector<std::string>(fields.begin(), fields.end()));
    return compile_with_nvrtc(Nvrtc(arguments[1]), recipe, arguments[3]) ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& problem) {
    std::printf("error: %s\n", problem.what());
    return EXIT_FAILURE;
}
