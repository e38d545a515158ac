#include "runtime/checks/torch_call.hpp"

#include <bit>
#include <new>

#include "runtime/checks/regions.hpp"

namespace pycudadbg::runtime {
namespace {

using Use = TorchArgument::Use;
using LeftoverUse = CheckedOperation::Leftovers;

std::atomic<void*> spare_room;  // For the next call.

// At most how often each address has been added. An optimiser's operation has thousands.
class AddressCounts {
public:
    // NOLINTNEXTLINE(*-member-init): only the counts in use are cleared.
    explicit AddressCounts(std::size_t addresses) : size_(std::min(std::bit_ceil(32 * addresses + 1), counts_.size())) {
        std::fill_n(counts_.begin(), size_, 0);
    }

    void add(std::uint64_t address) { counts_[place_of(address)] += counts_[place_of(address)] < UINT8_MAX ? 1 : 0; }
    [[nodiscard]] unsigned of(std::uint64_t address) const { return counts_[place_of(address)]; }

private:
    [[nodiscard]] std::size_t place_of(std::uint64_t address) const {
        return scan::mix(0, address) >> 40U & (size_ - 1);
    }

    std::array<std::uint8_t, 8192> counts_;
    std::size_t size_;
};

bool overlap(const Tensor& one, const Tensor& other) {
    return one.data < other.data + extent_of(other.shape) && other.data < one.data + extent_of(one.shape);
}

bool is_written(Use use) { return use == Use::changed || use == Use::overwritten || use == Use::filled; }

void describe_storage_of(const TorchTensor& torch) {
    if (torch.tensor.place.is_gpu() && torch.storage != 0)
        describe_region(torch.tensor, torch.storage, torch.storage_size);
}

}  // namespace

TorchCall::TorchCall(const Operation& start, Operator::Outputs outputs, std::span<const TorchArgument> arguments,
                     const void* caller, OperationLog& log)
    : Scope(start.kind == Operation::Kind::extension ? Kind::extension : Kind::whole, caller), outputs_(outputs) {
    for (const TorchArgument& each : arguments) arguments_.add(each);
    decide_on_scans(start.kind != Operation::Kind::kernel);
    operation.emplace(start, log);
    for (const TorchArgument& each : arguments_) {
        has_gpu_argument_ = has_gpu_argument_ || each.tensor.tensor.place.is_gpu();
        describe_storage_of(each.tensor);
        if (each.use == Use::filled)
            operation->add(each.tensor.tensor, Operand::Role::leftovers, each.position, LeftoverUse::noted);
        if (each.is_scanned_before) operation->add(each.tensor.tensor, Operand::Role::input, each.position);
    }
    operation->scan_before();
}

void TorchCall::begin(const Operation& start, Operator::Outputs outputs, std::span<const TorchArgument> arguments,
                      const void* caller, OperationLog& log) {
    void* room = spare_room.exchange(nullptr);
    if (room == nullptr) room = std::malloc(sizeof(TorchCall));
    if (room != nullptr) new (room) TorchCall(start, outputs, arguments, caller, log);
}

TorchCall* TorchCall::of(const void* owner) {
    Scope* scope = innermost_scope();
    return scope != nullptr && scope->owner == owner && scope->kind != Kind::gradient ? static_cast<TorchCall*>(scope)
                                                                                      : nullptr;
}

// An input cannot wait if the call may overwrite it, or free it: a boxed call's stack may hold the only references.
void TorchCall::decide_on_scans(bool is_boxed) {
    const auto address_of = [](const TorchArgument& each) {
        return reinterpret_cast<std::uintptr_t>(each.tensor.implementation);
    };
    AddressCounts counts(arguments_.size());
    for (const TorchArgument& each : arguments_) {
        counts.add(address_of(each));
        if (is_written(each.use)) counts.add(each.tensor.storage);
    }
    for (TorchArgument& each : arguments_) {
        const auto is_same = [&](const TorchArgument& other) { return address_of(other) == address_of(each); };
        const auto overwrites = [&](const TorchArgument& other) {
            return is_written(other.use) && other.tensor.storage == each.tensor.storage &&
                   overlap(other.tensor.tensor, each.tensor.tensor);
        };
        const std::uint32_t references = each.tensor.references;
        each.outlives_call = !is_boxed || references > counts.of(address_of(each)) ||
                             references > std::ranges::count_if(arguments_, is_same);
        each.is_scanned_before = each.use != Use::read
                                     ? each.use == Use::changed
                                     : !each.outlives_call || (counts.of(each.tensor.storage) > 0 &&
                                                               std::ranges::any_of(arguments_, overwrites));
    }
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
    for (const TorchArgument& each :
         operation->has_output() ? std::span<TorchArgument>(arguments_) : std::span<TorchArgument>()) {
        if (each.use == Use::read && !each.is_scanned_before)
            operation->add(each.tensor.tensor, Operand::Role::input, each.position);
    }
    if (operation->record.kind == Operation::Kind::collective || operation->record.kind == Operation::Kind::kernel)
        forget_checksums();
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
    std::free(spare_room.exchange(this));
}

}  // namespace pycudadbg::runtime
