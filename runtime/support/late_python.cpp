#include "runtime/support/late_python.hpp"

#include <dlfcn.h>
#include <link.h>

#include <span>
#include <string_view>
#include <utility>

#include "runtime/support/python_api.hpp"

// The runtime does not link to libc, but a program that opens a library has these.
#pragma weak dladdr
#pragma weak dlerror
#pragma weak dlopen
#pragma weak dlsym

extern "C" [[gnu::visibility("hidden")]] ElfW(Ehdr) __ehdr_start;  // NOLINT(*-reserved-identifier, *-naming)

namespace pycudadbg::runtime {
namespace {

void (*on_python)() = nullptr;

template <class T>
T* in_this_library(std::uintptr_t offset) {
    return reinterpret_cast<T*>(reinterpret_cast<char*>(&__ehdr_start) + offset);
}

std::uintptr_t dynamic_value(ElfW(Sxword) tag) {
    const ElfW(Dyn)* entry = _DYNAMIC;
    while (entry->d_tag != tag && entry->d_tag != DT_NULL) ++entry;
    return entry->d_un.d_val;  // NOLINT(*-union-access)
}

// The loader has made these absolute.
template <class T>
const T* table(ElfW(Sxword) tag) {
    return reinterpret_cast<const T*>(dynamic_value(tag));  // NOLINT(performance-no-int-to-ptr)
}

void bind(std::span<const ElfW(Rela)> relocations, void* python) {
    for (const ElfW(Rela) & relocation : relocations) {
        const char* name = table<char>(DT_STRTAB) + table<ElfW(Sym)>(DT_SYMTAB)[ELF64_R_SYM(relocation.r_info)].st_name;
        void*& slot = *in_this_library<void*>(relocation.r_offset);
        if (slot == nullptr && (std::string_view(name).starts_with("Py") || std::string_view(name).starts_with("_Py")))
            slot = dlsym(python, name);
    }
}

}  // namespace

bool bind_to_python(const char* library) {
    void* python = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    const bool is_python = python != nullptr && dlsym(python, "Py_IsInitialized") != nullptr;
    if (is_python) {
        bind({table<ElfW(Rela)>(DT_RELA), dynamic_value(DT_RELASZ) / sizeof(ElfW(Rela))}, python);
        bind({table<ElfW(Rela)>(DT_JMPREL), dynamic_value(DT_PLTRELSZ) / sizeof(ElfW(Rela))}, python);
    }
    dlerror();  // The program has not failed at anything.
    return is_python;
}

void await_python(void (*on_arrival)()) { on_python = on_arrival; }

extern "C" {

// Each of our preloaded libraries has one, and passes the news on to the next.
[[gnu::visibility("default")]] void pycudadbg_meet_python(const char* library) {
    if (on_python != nullptr && bind_to_python(library)) std::exchange(on_python, nullptr)();
    auto* next = reinterpret_cast<decltype(&pycudadbg_meet_python)>(dlsym(RTLD_NEXT, "pycudadbg_meet_python"));
    dlerror();
    if (next != nullptr) next(library);
}

// Every library calls this hook of gprof's, if there is one, once it is relocated and before its constructors. An audit
// library hears of it too early, and standing in for dlopen would change how $ORIGIN is read.
[[gnu::visibility("default")]] void __gmon_start__() {  // NOLINT(*-reserved-identifier, *-naming)
    Dl_info caller{};
    if (on_python == nullptr || &dladdr == nullptr || dladdr(__builtin_return_address(0), &caller) == 0) return;
    if (std::string_view(caller.dli_fname).find("libpython3.") != std::string_view::npos)
        pycudadbg_meet_python(caller.dli_fname);
}
}

}  // namespace pycudadbg::runtime
