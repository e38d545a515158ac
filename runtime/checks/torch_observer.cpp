// Hears of PyTorch's operations as its profiler does. So each runs just as it would, on any thread.
#include <cmath>
#include <new>

#include "runtime/checks/operators.hpp"
#include "runtime/checks/regions.hpp"
#include "runtime/checks/torch_call.hpp"
#include "runtime/cuda/connection.hpp"
#include "runtime/cuda/python_stack.hpp"

namespace pycudadbg::runtime {
namespace {

using ArgumentUse = TorchArgument::Use;

// The stacks of the latest operations that may get a gradient. An entry that two threads have torn matches no key.
class ForwardStacks {
public:
    void note(std::uint64_t key, InternId stack) {
        Entry& entry = entry_for(key);
        entry.stack = static_cast<std::uint64_t>(stack);
        entry.check = check_of(key, static_cast<std::uint64_t>(stack));
    }

    InternId find(std::uint64_t key) {
        const Entry& entry = entry_for(key);
        const std::uint64_t stack = entry.stack;
        return entry.check == check_of(key, stack) ? InternId{stack} : InternId{};
    }

private:
    struct Entry {
        call_log::Counter stack;
        call_log::Counter check;
    };

    static std::uint64_t check_of(std::uint64_t key, std::uint64_t stack) {
        return InternKey(InternKey::Of::forward_operation).add(connection().number).add(key).add(stack).value();
    }
    Entry& entry_for(std::uint64_t key) { return entries_[(key + (key >> 48U) * 40'009) % entries_.size()]; }

    std::array<Entry, 1U << 17U> entries_;
};

ForwardStacks forward_stacks;

void note_forward_operation(const RecordFunction& function) {
    const auto key = function.gradient_key(false);
    // The engine's own ranges have the number of the function that they are around.
    if (!key || function.name().starts_with("autograd::engine")) return;
    const Scope* scope = innermost_scope();
    forward_stacks.note(
        *key, is_within_whole_operation() && scope->operation ? scope->operation->record.stack : python_stack());
}

ArgumentUse use_of(const Operator& description, std::size_t index) {
    const auto has = [&](std::uint32_t bits) { return (bits >> std::min<std::size_t>(index, 31) & 1U) != 0; };
    if (description.outputs == Operator::Outputs::unwritten) return ArgumentUse::ignored;
    if (has(description.written)) return has(description.unread) ? ArgumentUse::overwritten : ArgumentUse::changed;
    return has(description.unread) ? ArgumentUse::ignored : ArgumentUse::read;
}

void add_number(const BoxedValue& value, Operation& operation) {
    if (const auto real = real_in(value)) {
        operation.may_be_given_nan = operation.may_be_given_nan || std::isnan(*real);
        operation.has_infinite_argument = operation.has_infinite_argument || std::isinf(*real);
        operation.numbers = scan::mix(operation.numbers + 1, scan::bits_of(*real));
    }
    if (const auto integer = integer_in(value)) operation.numbers = scan::mix(operation.numbers + 1, *integer);
}

// False if one is not plain. The operations on its parts are then checked instead.
bool read_arguments(const RecordFunction& function, const Operator& description, Operation& operation,
                    ShortList<TorchArgument>& arguments) {
    for (std::size_t index = 0; const BoxedValue& input : function.inputs()) {
        for (const BoxedValue& item : items_in(input)) {
            add_number(item, operation);
            const TorchTensor tensor = tensor_in(item) != nullptr ? read_torch_tensor(tensor_in(item)) : TorchTensor{};
            const bool is_left_to_kernels =
                operation.kind == Operation::Kind::extension && tensor.tensor.place.is_gpu();
            if (tensor.kind == TorchTensor::Kind::other || is_left_to_kernels) return false;
            if (tensor.kind == TorchTensor::Kind::plain) arguments.add({tensor, index + 1, use_of(description, index)});
        }
        ++index;
    }
    return true;
}

void start_operation(const RecordFunction& function) {
    OperationLog* log = wanted_operation_log();
    if (log == nullptr) return;
    note_forward_operation(function);
    if (is_within_whole_operation() || !function.is_operator()) return;
    const Operator description = find_operator(function.name(), function.overload());
    if (description.outputs == Operator::Outputs::none) return;
    Operation operation = operation_here(description.kind, intern_text(function.name()));
    ShortList<TorchArgument> arguments;
    if (read_arguments(function, description, operation, arguments))
        TorchCall::begin(operation, description.outputs, arguments, &function, *log);
}

void end_operation(const RecordFunction& function) {
    TorchCall* call = TorchCall::of(&function);
    if (call == nullptr) return;
    const auto outputs = function.outputs();
    if (!outputs) forget_checksums();
    if (!outputs) return call->abandon();
    const Operator::Outputs which = call->outputs();
    for (const BoxedValue& output :
         outputs->first(which == Operator::Outputs::first && !outputs->empty() ? 1 : outputs->size())) {
        for (const BoxedValue& item : items_in(output)) {
            if (tensor_in(item) == nullptr) continue;
            const TorchTensor returned = read_torch_tensor(tensor_in(item));
            which == Operator::Outputs::unwritten ? call->note_unwritten(returned) : call->add_returned(returned);
        }
    }
    call->finish();
}

void start_gradient(const RecordFunction& function) {
    void* room =
        wanted_operation_log() == nullptr || is_within_whole_operation() ? nullptr : std::malloc(sizeof(Scope));
    if (room == nullptr) return;
    Operation origin = operation_here(Operation::Kind::end_of_formula, {});
    const auto key = function.gradient_key(true);
    origin.is_in_formula = false;
    origin.gradient_function = intern_text(function.name());
    origin.forward_stack = key ? forward_stacks.find(*key) : InternId{};
    (new (room) Scope(Scope::Kind::gradient, &function))->origin = origin;
}

void end_gradient(const RecordFunction& function) {
    Scope* scope = innermost_scope();
    if (scope == nullptr || scope->owner != &function) return;
    if (OperationLog* log = scope->has_formula ? wanted_operation_log() : nullptr) {
        scope->kind = Scope::Kind::whole;  // What is run at a stop is not the program's.
        log_operation(scope->origin, scope->recording, *log);
    }
    scope->~Scope();
    std::free(scope);
}

constexpr char compiled_kernels_owner = 0;

}  // namespace

// What follows is for runtime/agent/jit/torch_checks.py.
#pragma GCC visibility push(default)

extern "C" void pycudadbg_describe_operator(const char* name, const char* overload, int kind, int outputs,
                                            std::uint32_t written, std::uint32_t unread) {
    describe_operator(name, overload,
                      {static_cast<Operation::Kind>(kind), static_cast<Operator::Outputs>(outputs), written, unread});
}

extern "C" bool pycudadbg_observe_torch(const TorchSamples* samples) {
    return observe_torch(*samples, {start_operation, end_operation}, {start_gradient, end_gradient});
}

// For a kernel of torch.compile's, whose tensors have passed no operation. False if it is not to be ended.
extern "C" bool pycudadbg_begin_kernel(const char* name, const TensorImpl* const* tensors, const std::uint8_t* uses,
                                       std::size_t count) {
    OperationLog* log = wanted_operation_log();
    if (log == nullptr || is_within_whole_operation()) return false;
    ShortList<TorchArgument> arguments;
    for (std::size_t index = 0; index < count; ++index) {
        const TorchTensor tensor = tensors[index] != nullptr ? read_torch_tensor(tensors[index]) : TorchTensor{};
        if (tensor.kind == TorchTensor::Kind::plain)
            arguments.add({tensor, index + 1, static_cast<ArgumentUse>(uses[index])});
    }
    TorchCall::begin(operation_here(Operation::Kind::kernel, intern_text(name)), Operator::Outputs::none, arguments,
                     &compiled_kernels_owner, *log);
    return true;
}

extern "C" void pycudadbg_end_kernel(bool has_run) {
    if (TorchCall* call = TorchCall::of(&compiled_kernels_owner)) has_run ? call->finish() : call->abandon();
}

extern "C" void pycudadbg_finish_checks() {
    if (OperationLog* log = wanted_operation_log()) wait_for_results(*log);
}

#pragma GCC visibility pop

}  // namespace pycudadbg::runtime
