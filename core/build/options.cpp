#include "core/build/options.hpp"

#include <algorithm>
#include <array>

namespace pycudadbg::core {
namespace {

enum class Value {
    none,
    joined,    // -O3
    either,    // -o FILE or -oFILE
    separate,  // --output FILE or --output=FILE
};

struct Option {
    std::string_view name;
    Value value;
    Role role;
};

// Options whose role is `other` are listed so that their values are not read as options or sources.
constexpr auto gcc_options = std::to_array<Option>({
    {"-", Value::none, Role::builds_nothing},  // Input from stdin cannot be given twice.
    {"-###", Value::none, Role::builds_nothing},
    {"--optimize", Value::joined, Role::optimizes},
    {"--param", Value::separate, Role::other},
    {"--version", Value::none, Role::builds_nothing},
    {"-D", Value::either, Role::defines},
    {"-E", Value::none, Role::builds_nothing},
    {"-I", Value::either, Role::other},
    {"-L", Value::either, Role::library_folder},
    {"-M", Value::none, Role::builds_nothing},
    {"-MD", Value::none, Role::lists_headers},
    {"-MF", Value::either, Role::header_list_file},
    {"-MM", Value::none, Role::builds_nothing},
    {"-MMD", Value::none, Role::lists_headers},
    {"-MQ", Value::either, Role::other},
    {"-MT", Value::either, Role::other},
    {"-O", Value::joined, Role::optimizes},
    {"-Ofast", Value::none, Role::fast_math},
    {"-S", Value::none, Role::compiles_only},
    {"-Wl,", Value::joined, Role::to_linker},
    {"-Wp,", Value::joined, Role::to_preprocessor},
    {"-Xassembler", Value::separate, Role::other},
    {"-Xclang", Value::separate, Role::other},
    {"-Xlinker", Value::separate, Role::to_linker_alone},
    {"-Xpreprocessor", Value::separate, Role::other},
    {"-c", Value::none, Role::compiles_only},
    {"-cc1", Value::joined, Role::builds_nothing},
    {"-fdebug-compilation-dir", Value::separate, Role::optimizes},
    {"-fdebug-prefix-map=", Value::joined, Role::optimizes},
    {"-ffile-compilation-dir", Value::separate, Role::optimizes},
    {"-ffile-prefix-map=", Value::joined, Role::maps_paths},
    {"-flto", Value::joined, Role::discards},
    {"-fsyntax-only", Value::none, Role::builds_nothing},
    {"-fwhole-program-vtables", Value::none, Role::discards},
    {"-g0", Value::none, Role::optimizes},
    {"-g1", Value::none, Role::optimizes},
    {"-ggdb0", Value::none, Role::optimizes},
    {"-ggdb1", Value::none, Role::optimizes},
    {"-gline-directives-only", Value::none, Role::optimizes},
    {"-gline-tables-only", Value::none, Role::optimizes},
    {"-gmlt", Value::none, Role::optimizes},
    {"-gno-record-gcc-switches", Value::none, Role::optimizes},
    {"-gsplit-dwarf", Value::joined, Role::optimizes},
    {"-gtoggle", Value::none, Role::optimizes},
    {"-idirafter", Value::either, Role::other},
    {"-imacros", Value::either, Role::other},
    {"-include", Value::either, Role::other},
    {"-include-pch", Value::separate, Role::other},
    {"-iquote", Value::either, Role::other},
    {"-isysroot", Value::either, Role::other},
    {"-isystem", Value::either, Role::other},
    {"-l", Value::either, Role::library},
    {"-mllvm", Value::separate, Role::other},
    {"-o", Value::either, Role::output},
    {"-print-", Value::joined, Role::builds_nothing},
    {"-s", Value::none, Role::discards},
    {"-target", Value::separate, Role::other},
    {"-x", Value::either, Role::language},
});

// nvcc has gcc's options too, itself or by forwarding them.
constexpr auto nvcc_options = std::to_array<Option>({
    {"--Ofast-compile", Value::separate, Role::optimizes},
    {"--compile", Value::none, Role::compiles_only},
    {"--compiler-bindir", Value::separate, Role::other},
    {"--compiler-options", Value::separate, Role::to_host_compiler},
    {"--cubin", Value::none, Role::compiles_only},
    {"--debug", Value::none, Role::optimizes},
    {"--dependency-output", Value::separate, Role::header_list_file},
    {"--dependency-target-name", Value::separate, Role::other},
    {"--device-c", Value::none, Role::compiles_only},
    {"--device-debug", Value::none, Role::optimizes},
    {"--device-w", Value::none, Role::compiles_only},
    {"--dlink-time-opt", Value::none, Role::discards},
    {"--dopt", Value::separate, Role::optimizes},
    {"--dryrun", Value::none, Role::builds_nothing},
    {"--fatbin", Value::none, Role::compiles_only},
    {"--gen-opt-lto", Value::none, Role::discards},
    {"--generate-code", Value::separate, Role::generates_code},
    {"--generate-dependencies", Value::none, Role::builds_nothing},
    {"--generate-dependencies-with-compile", Value::none, Role::lists_headers},
    {"--generate-line-info", Value::none, Role::optimizes},
    {"--generate-nonsystem-dependencies", Value::none, Role::builds_nothing},
    {"--generate-nonsystem-dependencies-with-compile", Value::none, Role::lists_headers},
    {"--gpu-architecture", Value::separate, Role::generates_code},
    {"--gpu-code", Value::separate, Role::generates_code},
    {"--linker-options", Value::separate, Role::to_linker},
    {"--lto", Value::none, Role::discards},
    {"--optimize", Value::separate, Role::optimizes},
    {"--output-file", Value::separate, Role::output},
    {"--pre-include", Value::separate, Role::other},
    {"--preprocess", Value::none, Role::builds_nothing},
    {"--ptx", Value::none, Role::compiles_only},
    {"--ptxas-options", Value::separate, Role::to_device_compiler},
    {"--x", Value::separate, Role::language},
    {"-G", Value::none, Role::optimizes},  // It is added again, once.
    {"-O", Value::separate, Role::optimizes},
    {"-Ofc", Value::separate, Role::optimizes},
    {"-Xcicc", Value::separate, Role::to_device_compiler},
    {"-Xcompiler", Value::separate, Role::to_host_compiler},
    {"-Xlinker", Value::separate, Role::to_linker},
    {"-Xptxas", Value::separate, Role::to_device_compiler},
    {"-arch", Value::separate, Role::generates_code},
    {"-ccbin", Value::separate, Role::other},
    {"-code", Value::separate, Role::generates_code},
    {"-cubin", Value::none, Role::compiles_only},
    {"-dc", Value::none, Role::compiles_only},
    {"-dlto", Value::none, Role::discards},
    {"-dopt", Value::separate, Role::optimizes},
    {"-dryrun", Value::none, Role::builds_nothing},
    {"-dw", Value::none, Role::compiles_only},
    {"-fatbin", Value::none, Role::compiles_only},
    {"-g", Value::none, Role::optimizes},
    {"-gen-opt-lto", Value::none, Role::discards},
    {"-gencode", Value::separate, Role::generates_code},
    {"-lineinfo", Value::none, Role::optimizes},
    {"-lto", Value::none, Role::discards},
    {"-objtemp", Value::none, Role::other},
    {"-odir", Value::separate, Role::other},
    {"-opt-info", Value::separate, Role::other},
    {"-optix-ir", Value::none, Role::compiles_only},
    {"-ptx", Value::none, Role::compiles_only},
});

// ptxas and cicc.
constexpr auto device_compiler_options = std::to_array<Option>({
    {"--generate-line-info", Value::none, Role::optimizes},
    {"--opt-level", Value::separate, Role::optimizes},
    {"--suppress-debug-info", Value::none, Role::optimizes},
    {"-O", Value::either, Role::optimizes},
    {"-lineinfo", Value::none, Role::optimizes},
    {"-suppress-debug-info", Value::none, Role::optimizes},
});

constexpr auto linker_options = std::to_array<Option>({
    {"--discard-all", Value::none, Role::discards},
    {"--icf", Value::separate, Role::discards},
    {"--strip-all", Value::none, Role::discards},
    {"--strip-debug", Value::none, Role::discards},
    {"-S", Value::none, Role::discards},
    {"-o", Value::separate, Role::output},
    {"-s", Value::none, Role::discards},
    {"-strip-all", Value::none, Role::discards},
    {"-strip-debug", Value::none, Role::discards},
    {"-x", Value::none, Role::discards},
});

constexpr auto strip_options = std::to_array<Option>({
    {"--help", Value::none, Role::builds_nothing},
    {"--only-keep-debug", Value::none, Role::builds_nothing},
    {"--version", Value::none, Role::builds_nothing},
    {"-K", Value::either, Role::other},
    {"-N", Value::either, Role::other},
    {"-R", Value::either, Role::other},
    {"-V", Value::none, Role::builds_nothing},
    {"-o", Value::either, Role::output},
});

constexpr auto objcopy_options = std::to_array<Option>({
    {"--discard-all", Value::none, Role::discards},
    {"--strip-all", Value::none, Role::discards},
    {"--strip-debug", Value::none, Role::discards},
    {"--strip-unneeded", Value::none, Role::discards},
    {"-S", Value::none, Role::discards},
    {"-g", Value::none, Role::discards},
    {"-x", Value::none, Role::discards},
});

using Options = std::span<const Option>;

constexpr bool is_sorted_and_unique(Options options) {
    return std::ranges::adjacent_find(options, std::ranges::greater_equal{}, &Option::name) == options.end();
}
static_assert(is_sorted_and_unique(gcc_options) && is_sorted_and_unique(nvcc_options) &&
              is_sorted_and_unique(device_compiler_options) && is_sorted_and_unique(linker_options) &&
              is_sorted_and_unique(strip_options) && is_sorted_and_unique(objcopy_options));

bool spells(std::string_view word, const Option& option) {
    if (!word.starts_with(option.name)) return false;
    if (word.size() == option.name.size() || option.value == Value::joined || option.value == Value::either)
        return true;
    return option.value == Value::separate && word[option.name.size()] == '=';
}

// The longest name wins, and the order puts it last.
const Option* find_in(Options options, std::string_view word) {
    const auto found =
        std::find_if(options.rbegin(), options.rend(), [&](const Option& each) { return spells(word, each); });
    return found == options.rend() ? nullptr : &*found;
}

const Option* find_option(Dialect dialect, std::string_view word) {
    switch (dialect) {
        case Dialect::gcc: return find_in(gcc_options, word);
        case Dialect::device_compiler: return find_in(device_compiler_options, word);
        case Dialect::linker: return find_in(linker_options, word);
        case Dialect::strip: return find_in(strip_options, word);
        case Dialect::objcopy: return find_in(objcopy_options, word);
        case Dialect::nvcc: break;
    }
    const Option* own = find_in(nvcc_options, word);
    return own != nullptr ? own : find_in(gcc_options, word);
}

}  // namespace

Words Argument::with_value(std::string_view replacement) const {
    Words changed = words;
    changed.back().replace(changed.back().size() - value.size(), value.size(), replacement);
    return changed;
}

std::vector<Argument> parse_arguments(Dialect dialect, const Words& words) {
    std::vector<Argument> arguments;
    for (auto word = words.begin(); word != words.end(); ++word) {
        const Option* option = find_option(dialect, *word);
        Argument& argument = arguments.emplace_back(Argument{.words = {*word}});
        if (option == nullptr) {
            if (!word->starts_with('-')) argument = {Role::operand, {*word}, *word};
            continue;
        }
        argument.role = option->role;
        if (word->size() > option->name.size()) {
            argument.value = word->substr(option->name.size() + (option->value == Value::separate ? 1 : 0));
        } else if (option->value >= Value::either && word + 1 != words.end()) {
            argument.value = argument.words.emplace_back(*++word);
        }
    }
    return arguments;
}

}  // namespace pycudadbg::core
