#include "core/binary/toolchain.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "core/binary/function_name.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// Rust's standard library, some of whose crates come with no debug info.
constexpr auto standard_crates = std::to_array<std::string_view>(
    {"std", "core", "alloc", "compiler_builtins", "panic_unwind", "panic_abort", "addr2line", "adler", "adler2",
     "gimli", "hashbrown", "memchr", "miniz_oxide", "object", "rustc_demangle", "std_detect"});

// Rust's older mangling is that of C++, with a hash of 16 digits as the last part.
bool is_in_standard_crate(std::string_view symbol, std::string_view name) {
    constexpr std::size_t hash_length = std::string_view("17h0123456789abcdefE").size();
    if (symbol.size() < hash_length || !symbol.substr(symbol.size() - hash_length).starts_with("17h")) return false;
    if (name.starts_with("_$LT$")) name.remove_prefix(std::string_view("_$LT$").size());
    return std::ranges::count(standard_crates, name.substr(0, name.find_first_of(":."))) > 0;
}

bool has_capital_after(std::string_view name, std::string_view prefix) {
    return name.starts_with(prefix) && name.size() > prefix.size() &&
           std::isupper(static_cast<unsigned char>(name[prefix.size()])) != 0;
}

}  // namespace

bool is_support_code(const Path& source) {
    static constexpr auto marks =
        std::to_array<std::string_view>({"/libgcc/", "/libstdc++-v3/", "/libiberty/", "/libgfortran/", "/libsanitizer/",
                                         "/compiler-rt/", "/sysdeps/", "/csu/", "/crt/link.stub", "<artificial>"});
    static constexpr auto roots = std::to_array<std::string_view>({"/rustc/", "/rust/deps/"});
    return contains_any('/' + source.native(), marks) || starts_with_any(source.native(), roots);
}

bool is_support_object(std::string_view name) {
    static constexpr auto prefixes = std::to_array<std::string_view>(
        {"crtstuff.", "crtbegin", "crtend", "link.stub", "<artificial>", "ld-temp.o", "cp-demangle.",
         // Those of the CUDA runtime, which nvcc links statically.
         "cudart", "cuda_runtime_", "cuos", "generated_cuda", "generated_error", "runtime_error_", "tools_runtime_"});
    if (contains(name, "-cgu.")) return std::ranges::count(standard_crates, name.substr(0, name.find('.'))) > 0;
    // An object that is known by its own name was stripped, as the system's archives are. rustc names its allocator's
    // stubs by a hash.
    return starts_with_any(name, prefixes) || name.ends_with(".o") || !contains(name, ".");
}

bool is_support_function(std::string_view symbol) {
    if (contains(symbol, "_MOD_")) return false;  // gfortran's name for a procedure of a module.
    if (symbol.ends_with(".resolver") || symbol.ends_with(".ifunc")) return true;  // It picks one of target_clones.
    if (symbol.starts_with("_R")) return contains(symbol, "___rustc");
    // Thunks, transaction clones, and the operators new and delete.
    static constexpr auto special = std::to_array<std::string_view>({"_ZT", "_ZGT", "_Znw", "_Zna", "_Zdl", "_Zda"});
    static constexpr auto prefixes = std::to_array<std::string_view>(
        {"__", "std::", "libcudart_", "libcudadevrt_", "cudart::", "culibos", "_gfortran", "_txnal_", "gcov_"});
    // glibc and libgcov link these statically.
    static constexpr auto names = std::to_array<std::string_view>(
        {"_start", "atexit", "at_quick_exit", "pthread_atfork", "stat", "fstat", "lstat", "fstatat", "stat64",
         "fstat64", "lstat64", "fstatat64", "mknod", "mknodat", "mangle_path"});
    if (starts_with_any(symbol, special)) return true;
    const std::string name = short_symbol_name(symbol);
    return starts_with_any(name, prefixes) || has_capital_after(name, "_") || has_capital_after(name, "cuda") ||
           std::ranges::count(names, name) > 0 || is_in_standard_crate(symbol, name);
}

}  // namespace pycudadbg::core
