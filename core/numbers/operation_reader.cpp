#include "core/numbers/operation_reader.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/binary/function_name.hpp"
#include "core/python/module_names.hpp"
#include "core/stack/merge.hpp"
#include "core/util/text.hpp"
#include "runtime/shared/torch_layout.hpp"

namespace pycudadbg::core {
namespace {

// Sizes can change at every step.
constexpr std::size_t most_descriptions = 20'000;

bool passes_through(const Stack& stack, std::string_view file, std::string_view function) {
    return std::ranges::any_of(stack.frames, [&](const Frame& frame) {
        return frame.function == function && frame.file.native().ends_with(file);
    });
}

bool starts_backward_pass(const Frame& frame) { return frame.function == "_engine_run_backward"; }

Stack stack_of_operation(const call_log::Operation& operation, const CallLogReader& log) {
    Stack whole = log.stack_of(
        {.thread = operation.thread, .stack = operation.stack, .backward_caller = operation.backward_caller});
    const auto is_ours = [](const Frame& frame) {
        return frame.file.native().starts_with("<frozen importlib pycudadbg");
    };
    const auto ours = static_cast<std::size_t>(std::ranges::find_if_not(whole.frames, is_ours) - whole.frames.begin());
    whole.frames.erase(whole.frames.begin(), whole.frames.begin() + static_cast<std::ptrdiff_t>(ours));
    for (Seam& seam : whole.seams) seam.before_frame -= std::min(seam.before_frame, ours);
    if (operation.gradient_function == call_log::InternId{}) return whole;
    const std::string function = log.interned(operation.gradient_function).value_or("");
    const auto caller = std::ranges::find_if(whole.frames, starts_backward_pass);
    Stack stack{{whole.frames.begin(), caller}, {}};
    if (operation.forward_stack == call_log::InternId{}) {
        add_seam(stack, "in " + function);
    } else {
        add_seam(stack, fmt::format("in {}, the gradient of this line", function));
        append(stack, log.python_stack(operation.forward_stack));
    }
    if (caller == whole.frames.end()) return stack;
    add_seam(stack, "in the backward pass that was started here");
    append(stack, {{caller, whole.frames.end()}, {}});
    return stack;
}

}  // namespace

std::uint64_t TensorType::repeats() const {
    std::uint64_t count = 1;
    for (std::size_t at = 0; at < sizes.size(); ++at)
        count *= strides[at] == 0 ? static_cast<std::uint64_t>(sizes[at]) : 1;
    return count;
}

OperationReader::OperationReader(CheckedProcess process, call_log::OperationLog::Purpose purpose)
    : process_(std::move(process)), log_(operations_in(process_.log.raw())) {
    log_.purpose = purpose;
}

std::optional<CheckedOperation> OperationReader::next(bool has_ended) {
    if (log_.problem.front() != '\0' && !std::exchange(has_told_of_problem_, true)) {
        process_.report(
            warning("numbers.not-checked", "nothing on the GPU can be checked, as " + text_in(log_.problem),
                    "put the folder of an NVRTC that knows this GPU on LD_LIBRARY_PATH, and leave 30 MiB of "
                    "its memory free"));
    }
    while (const auto operation = copy_from(log_.operations, next_)) {
        const bool is_whole = log_.has_all_results(*operation);
        if (!is_whole && !has_ended && next_ >= log_.abandoned_until) break;
        // What was given out last is done with only now.
        log_.operations_read = next_;
        if (operation->after.count > 0)
            log_.operands_read = std::max(log_.operands_read.load(), operation->after.first);
        if (is_whole) return read(*operation, next_++);
        ++next_;
        ++passed_over_;
    }
    log_.operations_read = next_;
    modules_.reset();
    return std::nullopt;
}

CheckedOperation OperationReader::read(const call_log::Operation& operation, std::uint64_t sequence) {
    const KnownSite& known = site_of(operation);
    CheckedOperation checked{operation, sequence, known.site, 0, {}};
    Count& count = counts_[known.line];
    if (operation.graph != 0) {
        if (std::exchange(count.replay, {operation.graph, operation.replay}) != count.replay) count.in_replay = 0;
        checked.number = ++count.in_replay;
    } else if (!known.site->is_autotuning && !known.site->is_compiling) {
        checked.number = ++count.outside_graphs;
    }
    log_.any_operand_of(operation, [&](const call_log::Operand& operand, std::uint64_t at) {
        checked.tensors.push_back({operand, at, type_of(operand.shape), log_.tally_of(operand.same_as.value_or(at))});
        return false;
    });
    std::ranges::stable_sort(checked.tensors, {}, [](const CheckedTensor& tensor) {
        return std::pair(static_cast<std::uint16_t>(tensor.argument - 1), tensor.role);
    });
    return checked;
}

const OperationReader::KnownSite& OperationReader::site_of(const call_log::Operation& operation) {
    if (sites_.size() > most_descriptions) sites_.clear();
    const auto [known, is_new] = sites_.try_emplace({operation.name, operation.stack, operation.backward_caller,
                                                     operation.gradient_function, operation.forward_stack});
    if (!is_new) return known->second;
    const std::string name = process_.log.interned(operation.name).value_or("");
    OperationSite site{name.starts_with("_Z") ? short_symbol_name(name) : name,
                       stack_of_operation(operation, process_.log)};
    site.is_compiling = passes_through(site.stack, "/torch/_dynamo/convert_frame.py", "_compile") ||
                        passes_through(site.stack, "/torch/_inductor/compile_fx.py", "compile_fx_inner");
    site.is_autotuning = process_.jit.is_autotuning(site.stack);
    site.is_loading_data = passes_through(site.stack, "/torch/utils/data/_utils/worker.py", "_worker_loop") ||
                           passes_through(site.stack, "/torch/utils/data/_utils/pin_memory.py", "_pin_memory_loop");
    site.is_backward = operation.gradient_function != call_log::InternId{} ||
                       std::ranges::any_of(site.stack.frames, starts_backward_pass);
    process_.jit.annotate(site.stack);
    process_.user_code.mark(site.stack);
    const Frame frame = users_frame(site.stack);
    const Line line{site.is_backward ? "backward " + name : name, frame.file, frame.line};
    const std::size_t place = lines_.try_emplace(line, lines_.size()).first->second;
    counts_.resize(lines_.size());
    return known->second = {std::make_shared<OperationSite>(std::move(site)), place};
}

std::shared_ptr<const TensorType> OperationReader::type_of(call_log::InternId shape) {
    if (types_.size() > most_descriptions) types_.clear();
    std::shared_ptr<const TensorType>& known = types_[shape];
    if (known) return known;
    const auto logged = first_of<call_log::Shape>(process_.log.interned(shape).value_or(""));
    const std::size_t dimensions = std::min<std::size_t>(logged.dimensions, logged.sizes.size());
    const ElementType element = element_type_named(torch_layout::name_of_scalar_type(logged.scalar_type));
    return known =
               std::make_shared<TensorType>(TensorType{element,
                                                       logged.gpu < 0 ? "cpu" : fmt::format("cuda:{}", logged.gpu),
                                                       {logged.sizes.begin(), logged.sizes.begin() + dimensions},
                                                       {logged.strides.begin(), logged.strides.begin() + dimensions},
                                                       logged.extent() * std::max<std::size_t>(element.size, 1)});
}

struct OperationReader::Modules {
    explicit Modules(const CallLogReader& log) : memory(log.pid()), objects(log.layout(), memory) {}

    ProcessMemory memory;
    ObjectReader objects;
    ModuleNames names{objects};
};

std::string OperationReader::module_of(const CheckedOperation& operation) const {
    if (!modules_) modules_ = std::make_shared<Modules>(process_.log);
    const auto own = process_.log.modules_in(operation.stack);
    return modules_->names.of(own.empty() ? process_.log.modules_in(operation.forward_stack) : own);
}

void OperationReader::conclude() const {
    const std::uint64_t unchecked = log_.unchecked + passed_over_;
    if (unchecked == 0 || has_told_of_problem_) return;
    process_.report(warning("numbers.incomplete",
                            fmt::format("{} of the operations of process {} could not be checked",
                                        with_commas(unchecked), number(process_.log.pid())),
                            "docs/numbers.md lists the kinds that cannot, under Limits"));
}

}  // namespace pycudadbg::core
