#include "core/cuda/condition_compiler.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "core/build/line_marks.hpp"
#include "core/build/options.hpp"
#include "core/build/shim_settings.hpp"
#include "core/process/private_folder.hpp"
#include "core/util/expression.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr std::string_view lock_variable = "__pycudadbg_lock";

// The lanes that meet a condition take the lock together, say who they are, and wait for the launcher's order, which
// is a call_log::ConditionTrap::Order. They trap until the order changes, as cuda-gdb drops a trap that comes with a
// stop on the host. It is all one instruction to the compiler, so that it has no frame or variable.
constexpr std::string_view trap_code =
    "{ .reg .pred leads, holds; .reg .b32 lanes, leader, value;"
    " activemask.b32 lanes; bfind.u32 leader, lanes; mov.u32 value, %%laneid; setp.eq.u32 leads, value, leader;"
    " ld.volatile.u32 value, [%0]; shfl.sync.idx.b32 value, value, leader, 31, lanes;"
    " setp.eq.u32 holds, value, 0; @holds bra DONE;"
    " LOCK: @leads atom.cas.b32 value, [%1], 0, 1; shfl.sync.idx.b32 value, value, leader, 31, lanes;"
    " setp.ne.u32 holds, value, 0; @holds bra LOCK;"
    " WAIT: st.volatile.u32 [%0+4], lanes; ld.volatile.u32 value, [%0];"
    " shfl.sync.idx.b32 value, value, leader, 31, lanes; setp.eq.u32 holds, value, 1; @holds bra WAIT;"
    " setp.eq.u32 holds, value, 0; @holds bra UNLOCK;"
    " TRAP: brkpt; ld.volatile.u32 value, [%0]; setp.eq.u32 holds, value, 2; @holds bra TRAP;"
    " UNLOCK: @leads st.volatile.u32 [%1], 0; DONE: }";

std::string read_whole(const Path& file) {
    return read_range(Descriptor(open(file.c_str(), O_RDONLY | O_CLOEXEC)), 0, std::filesystem::file_size(file));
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

// -gencode can compile for one architecture what it assembles for another.
std::string virtual_architecture(const DeviceTarget& target, const std::vector<Argument>& arguments) {
    for (const Argument& argument : target.is_ptx ? std::vector<Argument>{} : arguments) {
        const auto start = argument.value.find("compute_");
        const bool is_named = contains(argument.value, "sm_" + target.suffix()) || !contains(argument.value, "code=");
        if (argument.role == Role::generates_code && start != std::string::npos && is_named)
            return argument.value.substr(start, argument.value.find_first_of(",]\"", start) - start);
    }
    return "compute_" + target.suffix();
}

bool shapes_device_code(const Argument& argument) {
    constexpr std::array of_outputs = {Role::operand,        Role::output,           Role::compiles_only,
                                       Role::lists_headers,  Role::header_list_file, Role::has_side_outputs,
                                       Role::generates_code, Role::language,         Role::library,
                                       Role::library_folder, Role::to_linker};
    return std::ranges::count(of_outputs, argument.role) == 0;
}

}  // namespace

std::string trap_variable(std::size_t condition) { return fmt::format("__pycudadbg_trap_{}", condition); }

ConditionCompiler::ConditionCompiler(const DeviceFile& file, int gpu, Path folder, Runner run)
    : folder_(std::move(folder)), run_(std::move(run)) {
    if (!file.recipe()) throw CannotCompile("its kernel is not from `pycudadbg build`, or was linked with -rdc");
    recipe_ = *file.recipe();
    Command& nvcc = recipe_.nvcc;
    const auto program = nvcc.environment.find_program(nvcc.program, nvcc.folder);
    if (!program) throw CannotCompile(fmt::format("{} is not on this machine", nvcc.program.string()));
    if (!is_folder(nvcc.folder))
        throw CannotCompile(fmt::format("it was built in {}, which is gone", nvcc.folder.string()));
    nvcc.program = *program;
    nvcc.environment.set("TMPDIR", folder_);
    choose_arguments(file.part_for(gpu), gpu);
    preprocess();
}

void ConditionCompiler::choose_arguments(const DeviceFile::Part& part, int gpu) {
    const auto arguments = parse_arguments(Dialect::nvcc, recipe_.nvcc.arguments);
    std::vector<Path> sources;
    for (const Argument& argument : arguments) {
        if (argument.role == Role::operand && is_compiled_source(argument.value)) sources.emplace_back(argument.value);
        if (shapes_device_code(argument)) std::ranges::copy(argument.words, std::back_inserter(options_));
    }
    if (sources.size() > 1)
        std::erase_if(sources, [&](const Path& each) { return !part.module.has_source(each.filename()); });
    if (sources.size() != 1) throw CannotCompile("one nvcc command compiled several files, and its own is not known");
    source_ = sources.front();
    const std::string real =
        part.target.is_ptx && gpu != 0 ? DeviceTarget{false, gpu, part.target.features}.suffix() : part.target.suffix();
    options_.push_back(
        fmt::format("--generate-code=arch={},code=sm_{}", virtual_architecture(part.target, arguments), real));
    options_.emplace_back("--disable-warnings");
}

void ConditionCompiler::preprocess() {
    const Path output = folder_ / "original.ii";
    Words arguments = {"-E", "-Xcompiler=-dD", "-x", "cu", source_, "-o", output};
    if (!recipe_.source_copy.empty() &&
        PrivateFolder::is_plain(recipe_.source_copy.native() + recipe_.project.native()))
        arguments.push_back(
            fmt::format("-Xcompiler=-fmacro-prefix-map={}={}", recipe_.source_copy.string(), recipe_.project.string()));
    const Answer answer = run_nvcc(std::move(arguments));
    if (!answer.succeeded) throw CannotCompile("its source no longer compiles: " + first_error_in(answer.text));
    text_.emplace(read_whole(output), std::bind_front(&ConditionCompiler::name_for_user, this));
    // A copy that was made from other text would give other results.
    for (const Path& file : text_->files()) {
        std::error_code missing;
        const Path path = recipe_.nvcc.folder / file;
        if (is_file(path) && last_write_time(path, missing) > recipe_.started)
            throw CannotCompile(fmt::format("{} has changed since it was built", name_for_user(file).string()));
    }
}

Path ConditionCompiler::name_for_user(const Path& file) const {
    const Path path = (recipe_.nvcc.folder / file).lexically_normal();
    const Path original =
        ShimSettings{.project = recipe_.project, .source_copy = recipe_.source_copy}.original_of(path);
    return stands_for(path, original) ? original : path;
}

Answer ConditionCompiler::run_nvcc(Words arguments) const {
    Command command = recipe_.nvcc;
    command.arguments = options_;
    std::ranges::move(arguments, std::back_inserter(command.arguments));
    return run_(command);
}

std::string ConditionCompiler::without_macros(const std::string& expression,
                                              const PreprocessedSource::Spot& spot) const {
    const std::string macros = text_->macros_at(spot);
    const auto may_be_macro = [&](std::string_view token) {
        return is_name(token) && (contains(macros, fmt::format("#define {} ", token)) ||
                                  contains(macros, fmt::format("#define {}(", token)));
    };
    if (std::ranges::none_of(tokens_of(expression), may_be_macro)) return expression;
    constexpr std::string_view mark = "__pycudadbg_condition";
    write_file(folder_ / "condition.cpp", {macros, mark, " ", expression, "\n"});
    const Answer answer = run_nvcc({"-E", "-Xcompiler=-P", folder_ / "condition.cpp", "-o", folder_ / "condition.ii"});
    if (!answer.succeeded) throw InvalidCondition(first_error_in(answer.text));
    const std::string expanded = read_whole(folder_ / "condition.ii");
    return replace_all(expanded.substr(expanded.rfind(mark) + mark.size()), "\n", " ");
}

Answer ConditionCompiler::try_to_compile(const std::vector<KernelCondition>& conditions) const {
    std::string variables = fmt::format("__attribute__((device)) unsigned {};\n", lock_variable);
    std::vector<PreprocessedSource::Insertion> insertions;
    for (std::size_t index = 0; index < conditions.size(); ++index) {
        variables += fmt::format("__attribute__((device)) unsigned* {};\n", trap_variable(index));
        for (const SourceLine& place : conditions[index].places) {
            const auto spots = text_->spots_for(place);
            if (spots.empty()) throw CannotCompile(fmt::format("no statement starts on line {}", place.line));
            for (const PreprocessedSource::Spot& spot : spots) {
                insertions.push_back(
                    {spot, fmt::format(R"(if ({}) asm volatile("{}" :: "l"({}), "l"(&{}) : "memory");)",
                                       without_macros(conditions[index].expression, spot), trap_code,
                                       trap_variable(index), lock_variable)});
            }
        }
    }
    // nvcc takes a .cup file as preprocessed.
    write_file(folder_ / "copy.cup", {variables, text_->with(std::move(insertions))});
    return run_nvcc({"--cubin", folder_ / "copy.cup", "-o", folder_ / "copy.cubin"});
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
    if (answer.succeeded) return read_whole(folder_ / "copy.cubin");
    const std::string reason = first_error_in(answer.text);
    // A debugger may look at private members.
    if (contains(reason, "is inaccessible")) throw CannotCompile(reason);
    std::vector<KernelCondition> harmless = conditions;
    for (KernelCondition& condition : harmless) condition.expression = "false";
    if (const Answer control = try_to_compile(harmless); !control.succeeded)
        throw CannotCompile("no condition can be put on that line: " + first_error_in(control.text));
    throw InvalidCondition(reason);
}

}  // namespace pycudadbg::core
