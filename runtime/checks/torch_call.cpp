#include "runtime/checks/torch_call.hpp"

#include <new>

#include "runtime/checks/regions.hpp"

namespace pycudadbg::runtime {
namespace {

using Use = TorchArgument::Use;
using LeftoverUse = CheckedOperation::Leftovers;

bool is_written(Use use) { return use == Use::changed || use == Use::overwritten || use == Use::filled; }

void describe_storage_of(const TorchTensor& torch) {
    if (torch.tensor.place.is_gpu() && torch.storage != 0)
        describe_region(torch.tensor, torch.storage, torch.storage_size);
}

}  // namespace

TorchCall::TorchCall(const Operation& start, List<TorchArgument> arguments, const void* caller, OperationLog& log)
    : Scope(start.kind == Operation::Kind::extension ? Kind::extension : Kind::whole, caller), arguments_(arguments) {
    operation.emplace(start, log);
    for (const TorchArgument& each : arguments_) {
        has_gpu_argument_ = has_gpu_argument_ || each.tensor.tensor.place.is_gpu();
        describe_storage_of(each.tensor);
        if (each.use == Use::filled)
            operation->add(each.tensor.tensor, Operand::Role::leftovers, each.position, LeftoverUse::noted);
        if (is_scanned_before(each)) operation->add(each.tensor.tensor, Operand::Role::input, each.position);
    }
    operation->scan_before();
}

void TorchCall::begin(const Operation& start, List<TorchArgument> arguments, const void* caller, OperationLog& log) {
    if (void* room = std::malloc(sizeof(TorchCall))) new (room) TorchCall(start, arguments, caller, log);
}

TorchCall* TorchCall::of(const void* owner) {
    Scope* scope = innermost_scope();
    return scope != nullptr && scope->owner == owner && scope->kind != Kind::gradient ? static_cast<TorchCall*>(scope)
                                                                                      : nullptr;
}

// One that it may overwrite or free cannot wait.
bool TorchCall::is_scanned_before(const TorchArgument& argument) const {
    if (argument.use != Use::read) return argument.use == Use::changed;
    const Tensor& read = argument.tensor.tensor;
    return !argument.outlives_call || std::ranges::any_of(arguments_, [&](const TorchArgument& other) {
        if (!is_written(other.use) || other.tensor.storage != argument.tensor.storage) return false;
        const Tensor& written = other.tensor.tensor;
        return written.data < read.data + extent_of(read.shape) && read.data < written.data + extent_of(written.shape);
    });
}

void TorchCall::add_returned(const TorchTensor& returned) {
    if (returned.kind != TorchTensor::Kind::plain) return;
    describe_storage_of(returned);
    bool is_view = false;
    for (TorchArgument& each : arguments_) {
        if (each.tensor.implementation == returned.implementation)
            each.outlives_call = each.outlives_call || is_written(each.use);
        is_view = is_view || each.tensor.storage == returned.storage;
    }
    if (!is_view) add_output(returned, 0, kind == Kind::extension ? LeftoverUse::tested : LeftoverUse::ignored);
}

void TorchCall::note_unwritten(const TorchTensor& returned) const {
    if (returned.kind != TorchTensor::Kind::plain) return;
    describe_storage_of(returned);
    if (outer != nullptr && outer->kind == Kind::extension && !returned.tensor.place.is_gpu())
        outer->operation->note_leftovers_in(returned.tensor);
}

// A copy to the CPU may not have arrived yet, and an extension's kernels are checked by themselves.
void TorchCall::add_output(const TorchTensor& output, std::size_t position, LeftoverUse leftovers) {
    const bool is_on_gpu = output.tensor.place.is_gpu();
    if (output.kind != TorchTensor::Kind::plain || (is_on_gpu ? kind == Kind::extension : has_gpu_argument_)) return;
    if (is_on_gpu) note_written(output.tensor.data);
    operation->add(output.tensor, Operand::Role::output, position, leftovers);
}

void TorchCall::finish() {
    for (const TorchArgument& each : arguments_) {
        if (is_written(each.use) && each.outlives_call)  // It may have been resized.
            add_output(read_torch_tensor(each.tensor.implementation), each.position,
                       each.use == Use::filled ? LeftoverUse::tested : LeftoverUse::ignored);
    }
    for (const TorchArgument& each : operation->has_output() ? arguments_ : List<TorchArgument>{}) {
        if (each.use == Use::read && !is_scanned_before(each))
            operation->add(each.tensor.tensor, Operand::Role::input, each.position);
    }
    kind = Kind::whole;  // What is run at a stop is not the program's.
    operation->finish();
    if (operation->record.is_in_formula && operation->has_output()) {
        outer->has_formula = true;
        outer->recording = std::max(outer->recording, operation->recording());
    }
    abandon();
}

void TorchCall::abandon() {
    this->~TorchCall();
    std::free(this);
}

}  // namespace pycudadbg::runtime
