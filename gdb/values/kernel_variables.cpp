#include "gdb/values/kernel_variables.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/binary/cubin.hpp"
#include "core/util/bytes.hpp"
#include "core/util/python_text.hpp"
#include "core/util/text.hpp"
#include "gdb/mi/cuda.hpp"
#include "gdb/values/numba_variables.hpp"
#include "gdb/values/spans.hpp"
#include "gdb/values/value_text.hpp"

namespace pycudadbg::gdb {
namespace {

std::optional<KernelValue> read_triton_variable(MiClient& debugger, const std::string& name,
                                                const core::Memory& local) {
    const std::string type = without_qualifiers(type_of(debugger, name));
    const auto address_in = [&](const std::string& expression) {
        return leading_address(bare_value(debugger.evaluate(expression).value_or("")));
    };
    if (core::contains(type, "triton_block<")) {
        const auto block = TritonBlock::read(type, address_in('&' + name), local);
        return block ? std::optional<KernelValue>(*block) : std::nullopt;
    }
    if (type.ends_with('*')) {
        const auto target = core::element_type_named(core::trim(std::string_view(type).substr(0, type.size() - 1)));
        return KernelPointer{target, address_in(name)};
    }
    const std::string text = debugger.evaluate(name).value_or("");
    if (text.starts_with('`')) return KernelText{text.substr(1, text.size() - 2)};
    if (!type.ends_with(']')) return std::nullopt;
    KernelTuple tuple;
    for (const std::string_view item : members_of(text))
        tuple.items.push_back(core::parse_number<std::int64_t>(item).value_or(0));
    return tuple;
}

KernelVariable known_variable(std::string name, bool is_argument, KernelValue value) {
    return {std::move(name), is_argument, [value = std::move(value)] { return value; }};
}

KernelValue constexpr_from(const std::string& text) {
    if (const auto number = core::parse_number<std::int64_t>(text))
        return value_of_type("int64", std::string(core::bytes_of(*number)));
    return KernelText{text};
}

KernelVariables variables_from_launch(const View& view, const core::Frame& kernel, std::string_view code,
                                      Stacks& stacks) {
    KernelVariables variables{{}, core::Rounding::towards_zero, true};
    const auto signature = stacks.jit_notes().triton_kernels().signature_of(kernel.function, code);
    const auto launched = stacks.arguments_of_kernel(kernel.pc);
    for (const auto& [name, type, value] :
         &view.frame() == &kernel ? signature.arguments : decltype(signature.arguments){}) {
        const std::size_t position = core::parse_number<std::size_t>(value).value_or(launched.size());
        const auto bits =
            position < launched.size() ? core::parse_number<std::uint64_t>(launched[position].value, 16) : std::nullopt;
        variables.all.push_back(known_variable(name, true,
                                               type.empty() ? constexpr_from(value)
                                               : bits       ? value_of_type(type, std::string(core::bytes_of(*bits)))
                                                            : KernelText{"<unavailable: its launch is not known>"}));
    }
    if (signature.has_block_a_program && view.gpu)
        variables.all.push_back(
            known_variable("program_id", false, KernelTuple{{view.gpu->block.begin(), view.gpu->block.end()}}));
    return variables;
}

}  // namespace

bool is_in_python_kernel(const core::Frame& frame) {
    return frame.language == core::Language::cuda && frame.file.extension() == ".py" &&
           std::ranges::none_of(
               core::code_strings(core::read_source_lines(frame.file).value_or(std::vector<std::string>{})),
               [&](const core::LineRange& string) { return string.contains(frame.line); });
}

KernelVariables kernel_variables(MiClient& debugger, const View& view, Stacks& stacks, const core::Memory& local) {
    const auto& frames = view.stack.frames;
    const core::Frame& kernel = *std::prev(
        std::ranges::find_if(frames, [](const core::Frame& frame) { return frame.language != core::Language::cuda; }));
    KernelVariables variables;
    const Reply listed = debugger.try_execute("-stack-list-variables --no-values");
    for (const MiValue& item : listed.results["variables"].items)
        variables.all.push_back({item["name"].text, !item["arg"].empty(), {}, item["name"].text});

    if (core::contains(debugger.try_console(fmt::format("info line *{:#x}", kernel.pc.value)).output,
                       core::debug_form_prefix)) {
        variables.rounding = core::Rounding::towards_zero;
        for (KernelVariable& variable : variables.all)
            variable.read = [&, name = variable.name] { return read_triton_variable(debugger, name, local); };
        return variables;
    }
    if (has_numba_records(variables.all)) return {numba_variables(debugger, variables.all)};

    // Triton's own debug info has a name several times, with values that are wrong.
    const core::Path module =
        module_file_in(debugger.try_console(fmt::format("info symbol {:#x}", kernel.pc.value)).output);
    const std::string image = core::read_file(module).value_or("");
    using namespace std::string_view_literals;
    if (!variables.all.empty() && !stacks.jit_notes().triton_kernels().has(kernel.function) &&
        !core::contains(image, "triton\0"sv))
        return {numba_variables(debugger, variables.all)};
    const core::Cubin cubin(image);
    return variables_from_launch(view, kernel, cubin.code_around(kernel.pc.value).bytes, stacks);
}

}  // namespace pycudadbg::gdb
