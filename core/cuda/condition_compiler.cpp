#include "core/cuda/condition_compiler.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/build/options.hpp"
#include "core/util/expression.hpp"
#include "core/util/own_files.hpp"
#include "core/util/text.hpp"
#include "runtime/shared/call_log.hpp"

namespace pycudadbg::core {
namespace {

constexpr std::string_view lock_variable = "__pycudadbg_lock";

// The lanes that meet a condition take the lock together, say who they are in a call_log::ConditionTrap, and wait to be
// let go. It is all one instruction to the compiler, so that it has no frame or variable.
constexpr std::string_view trap_text =
    "{ .reg .pred leads, holds; .reg .b32 lanes, leader, order, value; .reg .b64 grid;"
    " activemask.b32 lanes; bfind.u32 leader, lanes; mov.u32 value, %%laneid; setp.eq.u32 leads, value, leader;"
    " ld.volatile.u32 order, [%0]; shfl.sync.idx.b32 order, order, leader, 31, lanes;"
    " setp.eq.u32 holds, order, 0; @holds bra DONE;"

    " LOCK: @leads atom.cas.b32 value, [%1], 0, 1; shfl.sync.idx.b32 value, value, leader, 31, lanes;"
    " setp.ne.u32 holds, value, 0; @holds bra LOCK;"

    " mov.u64 grid, %%gridid; @leads st.volatile.u64 [%0+8], grid;"
    " mov.u32 value, %%ctaid.x; @leads st.volatile.u32 [%0+16], value;"
    " mov.u32 value, %%ctaid.y; @leads st.volatile.u32 [%0+20], value;"
    " mov.u32 value, %%ctaid.z; @leads st.volatile.u32 [%0+24], value;"
    " mov.u32 value, %%tid.x; @leads st.volatile.u32 [%0+28], value;"
    " mov.u32 value, %%tid.y; @leads st.volatile.u32 [%0+32], value;"
    " mov.u32 value, %%tid.z; @leads st.volatile.u32 [%0+36], value;"
    " and.b32 value, lanes, %2; membar.sys; @leads st.volatile.u32 [%0+4], value; membar.sys;"
    // An order to pass may have come meanwhile.
    " ld.volatile.u32 order, [%0]; setp.eq.and.u32 holds, order, 0, leads; @holds st.volatile.u32 [%0+4], 0;"
    " membar.sys; bar.warp.sync lanes;"

    // This is short, as the first step from a stop has to get out of it one instruction at a time.
    " WAIT: ld.volatile.v2.u32 {order, value}, [%0]; setp.eq.u32 holds, order, 2; @holds brkpt;"
    " setp.ne.u32 holds, value, 0; @holds bra WAIT;"
    " @leads st.volatile.u32 [%1], 0; DONE: }";

using call_log::ConditionTrap;
static_assert(offsetof(ConditionTrap, waiting_lanes) == 4 && offsetof(ConditionTrap, grid) == 8 &&
              offsetof(ConditionTrap, block) == 16 && offsetof(ConditionTrap, thread) == 28);

std::string read_output(const Path& file) {
    constexpr std::size_t largest_output = 1U << 30U;
    auto content = read_file(file, largest_output);
    if (!content) throw CannotCompile(fmt::format("the compiler's {} cannot be read", file.filename().string()));
    return std::move(*content);
}

// Without the lines that quote the source, which has our code in it.
std::string first_error_in(const std::string& messages) {
    const std::string plain = without_colours(messages);
    for (const std::string_view line : split(plain, '\n')) {
        if (const auto start = line.find("error: "); start != std::string_view::npos)
            return std::string(line.substr(start + std::string_view("error: ").size()));
    }
    return replace_all(std::string(trim(plain)), "\n", " ");
}

KernelRecipe recipe_to_follow(const DeviceFile& file, int gpu) {
    auto recipe = file.recipe_for(gpu);
    if (!recipe) throw CannotCompile("its kernel is not from `pycudadbg build`, or was linked with -rdc");
    if (!is_file(recipe->nvcc.program))
        throw CannotCompile(fmt::format("{}, which built it, is not on this machine", recipe->nvcc.program.string()));
    DeviceTarget target = file.part_for(gpu).target;
    if (std::exchange(target.is_ptx, false) && gpu != 0) target.architecture = gpu;
    recipe->nvcc.arguments.push_back(
        fmt::format("--generate-code=arch={},code={}", recipe->virtual_architecture, target.name()));
    return std::move(*recipe);
}

// Its headers may be gone, so this is all that preprocessing can be given.
Words choice_of_host_compiler(const Words& options) {
    Words choice;
    for (const Argument& argument : parse_arguments(Dialect::nvcc, options)) {
        if (argument.words.front().starts_with("-ccbin") || argument.words.front().starts_with("--compiler-bindir"))
            choice = argument.words;
    }
    return choice;
}

}  // namespace

std::string trap_variable(std::size_t condition) { return fmt::format("__pycudadbg_trap_{}", condition); }

std::string_view trap_code() { return trap_text; }

NvccCompiler::NvccCompiler(const DeviceFile& file, int gpu, Path folder, Runner run)
    : ConditionCompiler(std::move(folder), std::move(run)),
      recipe_(recipe_to_follow(file, gpu)),
      text_(recipe_.preprocessed, recipe_.nvcc.folder) {}

Answer NvccCompiler::run_nvcc(Words arguments) const {
    Command command{recipe_.nvcc.program, std::move(arguments), recipe_.nvcc.environment, folder()};
    command.arguments.emplace_back("--disable-warnings");
    command.environment.set("TMPDIR", folder());
    return run(command);
}

// nvcc takes a .cup file as preprocessed.
Answer NvccCompiler::compile_text(const std::string& text, const Path& cubin) const {
    write_file(folder() / "copy.cup", {text});
    Words arguments = recipe_.nvcc.arguments;
    arguments.insert(arguments.end(), {"--cubin", "copy.cup", "-o", cubin});
    return run_nvcc(std::move(arguments));
}

std::string NvccCompiler::without_macros(const std::string& expression, const PreprocessedSource::Spot& spot) const {
    const std::string macros = text_.macros_at(spot);
    const auto may_be_macro = [&](std::string_view token) {
        return is_name(token) && (contains(macros, fmt::format("#define {} ", token)) ||
                                  contains(macros, fmt::format("#define {}(", token)));
    };
    if (std::ranges::none_of(tokens_of(expression), may_be_macro)) return expression;
    constexpr std::string_view mark = "__pycudadbg_condition";
    write_file(folder() / "condition.cpp", {macros, mark, " ", expression, "\n"});
    Words arguments = choice_of_host_compiler(recipe_.nvcc.arguments);
    arguments.insert(arguments.end(), {"-E", "-Xcompiler=-P", "condition.cpp", "-o", "condition.ii"});
    const Answer answer = run_nvcc(std::move(arguments));
    if (!answer.succeeded) throw InvalidCondition(first_error_in(answer.text));
    const std::string expanded = read_output(folder() / "condition.ii");
    return replace_all(expanded.substr(expanded.rfind(mark) + mark.size()), "\n", " ");
}

NvrtcCompiler::NvrtcCompiler(NvrtcRecipe recipe, Command nvrtc, Path folder, Runner run)
    : ConditionCompiler(std::move(folder), std::move(run)),
      recipe_(std::move(recipe)),
      nvrtc_(std::move(nvrtc)),
      text_(recipe_.source, nvrtc_.folder) {}

Answer NvrtcCompiler::compile_text(const std::string& text, const Path& cubin) const {
    NvrtcRecipe recipe = recipe_;
    recipe.source = text;
    write_file(folder() / "recipe", {join(recipe.fields(), std::string_view("\0", 1))});
    Command command{
        own_file("pycudadbg-nvrtc"), {nvrtc_.program, folder() / "recipe", cubin}, nvrtc_.environment, nvrtc_.folder};
    command.environment.append("LD_LIBRARY_PATH", nvrtc_.program.parent_path().native());  // For its built-ins.
    // With a GPU in sight it would start the driver, to use the user's cache.
    command.environment.set("CUDA_VISIBLE_DEVICES", "");
    return run(command);
}

Answer ConditionCompiler::try_to_compile(const std::vector<KernelCondition>& conditions) const {
    std::string variables = fmt::format("__attribute__((device)) unsigned {};\n", lock_variable);
    std::vector<PreprocessedSource::Insertion> insertions;
    for (std::size_t index = 0; index < conditions.size(); ++index) {
        variables += fmt::format("__attribute__((device)) unsigned* {};\n", trap_variable(index));
        for (const SourceLine& place : conditions[index].places) {
            const auto spots = text().spots_for(place);
            if (spots.empty()) throw CannotCompile(fmt::format("no statement starts on line {}", place.line));
            for (const PreprocessedSource::Spot& spot : spots) {
                insertions.push_back(
                    {spot, fmt::format(R"(if ({}) asm volatile("{}" :: "l"({}), "l"(&{}), "n"(-1) : "memory");)",
                                       without_macros(conditions[index].expression, spot), trap_text,
                                       trap_variable(index), lock_variable)});
            }
        }
    }
    return compile_text(variables + text().with(std::move(insertions)), folder_ / "copy.cubin");
}

std::string ConditionCompiler::compile(const std::vector<KernelCondition>& conditions) const {
    for (const KernelCondition& condition : conditions) {
        const auto is_debuggers = [](std::string_view token) {
            return token.starts_with('$') || token.starts_with('@');
        };
        if (std::ranges::any_of(tokens_of(condition.expression), is_debuggers))
            throw CannotCompile("it is in the debugger's own syntax");
    }
    const Answer answer = try_to_compile(conditions);
    if (answer.succeeded) return read_output(folder_ / "copy.cubin");
    const std::string reason = first_error_in(answer.text);
    // A debugger may look at private members.
    if (conditions.empty() || contains(reason, "is inaccessible")) throw CannotCompile(reason);
    std::vector<KernelCondition> harmless = conditions;
    for (KernelCondition& condition : harmless) condition.expression = "false";
    if (const Answer control = try_to_compile(harmless); !control.succeeded)
        throw CannotCompile("no condition can be put on that line: " + first_error_in(control.text));
    throw InvalidCondition(reason);
}

}  // namespace pycudadbg::core
