// Kernels that are not part of one of PyTorch's operations. Their tensors are found through their pointers.
#include <cstring>

#include "runtime/checks/gpu_scanner.hpp"
#include "runtime/checks/recordings.hpp"
#include "runtime/checks/regions.hpp"
#include "runtime/checks/scopes.hpp"
#include "runtime/cuda/check_hooks.hpp"
#include "runtime/cuda/kernel_names.hpp"
#include "runtime/cuda/parameters.hpp"
#include "runtime/cuda/work_log.hpp"
#include "runtime/support/channel.hpp"

namespace pycudadbg::runtime {
namespace {

using call_log::CallLog;
using call_log::ParameterUse;
using call_log::ParameterUses;

struct Buffer {
    Tensor tensor;
    std::size_t argument;
    bool may_be_written;
    bool is_unwritten;
};

const ParameterUses& parameter_uses_of(InternId kernel) {
    const InternKey key = InternKey(InternKey::Of::parameter_uses).add(static_cast<std::uint64_t>(kernel));
    if (const auto* known = find_cached<ParameterUses>(key)) return *known;
    ParameterUses uses{};
    ask(protocol::KernelToCheck{kernel}, {reinterpret_cast<char*>(uses.data()), sizeof uses});
    return cache(key, uses);
}

// A pointer into another GPU's memory may be one that this GPU cannot follow.
std::optional<std::int8_t> own_gpu_of(std::uint64_t address) {
    static DriverFunction<int*, int, std::uint64_t> ask_about{"cuPointerGetAttribute"};
    constexpr int device_ordinal = 9;
    int gpu = 0;
    const bool is_own = ask_about(&gpu, device_ordinal, address) == cuda_success && gpu == current_device();
    return is_own ? std::optional(static_cast<std::int8_t>(gpu)) : std::nullopt;
}

// The parameter's own type counts if it is a float's, or the tensor has none. Bits are often moved as integers.
std::optional<Shape> shape_of(const FoundRegion& region, ParameterUse use, std::int8_t gpu) {
    const Shape& known = region.shape;
    const bool has_tensor = known.scalar_type != Shape::unknown_type;
    const scan::Format declared = format_of(use.scalar_type);
    const scan::Format held = format_of(known.scalar_type);
    const bool is_alike = declared.size == held.size && declared.exponent_bits == held.exponent_bits;
    if (has_tensor && (!declared.is_floating() || is_alike)) return known;
    if (declared.size == 0) return std::nullopt;
    return flat_shape(use.scalar_type, gpu, has_tensor ? extent_of(known) : region.size);
}

void add_buffer(std::uint64_t address, ParameterUse use, std::size_t argument, Place place,
                ShortList<Buffer>& buffers) {
    const auto region = find_region(address);
    if (!region) return;
    const bool may_write = use.kind != ParameterUse::Kind::pointer_to_const;
    for (Buffer& earlier : buffers) {
        if (earlier.tensor.data != region->start) continue;
        earlier.may_be_written = earlier.may_be_written || may_write;
        earlier.is_unwritten = earlier.is_unwritten && may_write;
        return;
    }
    const auto gpu = own_gpu_of(address);
    if (const auto shape = gpu ? shape_of(*region, use, *gpu) : std::nullopt)
        buffers.add({{region->start, *shape, place}, argument, may_write, may_write && region->is_unwritten});
}

// Any word of a structure may be a pointer.
void find_buffers(const KernelLaunch& kernel, const ParameterLayout& signature, Place place,
                  ShortList<Buffer>& buffers) {
    const ParameterUses uses = parameter_uses_of(kernel_name(kernel.handle));
    for (std::size_t index = 0; index < signature.parameters().size(); ++index) {
        if (uses[index].kind == ParameterUse::Kind::number || signature.parameters()[index].offset % 8 != 0) continue;
        const std::span value = signature.value_in(kernel, index);
        for (std::size_t at = 0; at + sizeof(std::uint64_t) <= value.size(); at += sizeof(std::uint64_t)) {
            std::uint64_t word = 0;
            std::memcpy(&word, &value[at], sizeof word);
            if (word != 0) add_buffer(word, uses[index], index + 1, place, buffers);
        }
    }
}

Outcome launch_and_check(const EntryPoint& entry, const Arguments& arguments, CallLog& log) {
    using Leftovers = CheckedOperation::Leftovers;
    const KernelLaunch kernel = kernel_launch_in(entry, arguments);
    const InternId name = kernel_name(kernel.handle);
    const ParameterLayout signature(kernel.handle);
    if (!signature.can_read(kernel)) {
        constexpr int first_to_describe_kernels = 12040;
        if (log.cuda_version < first_to_describe_kernels || !signature.parameters().empty())
            ++operations_in(log).unchecked;
        return call_and_log_work(entry, arguments, log);
    }
    const std::uint64_t stream = stream_of(entry, arguments);
    ShortList<Buffer> buffers;
    find_buffers(kernel, signature, {context_of(stream), stream}, buffers);
    const Operation origin =
        operation_here(is_collective(name) ? Operation::Kind::collective : Operation::Kind::kernel, name);
    Scope scope(Scope::Kind::whole, nullptr);
    CheckedOperation& operation = scope.operation.emplace(origin, operations_in(log));
    for (const Buffer& each : buffers) {
        if (each.is_unwritten) operation.add(each.tensor, Operand::Role::leftovers, each.argument, Leftovers::noted);
        if (each.may_be_written && !each.is_unwritten) operation.add(each.tensor, Operand::Role::input, each.argument);
    }
    operation.scan_before();

    const Outcome outcome = call_and_log_work(entry, arguments, log);
    if (static_cast<int>(outcome.result) != cuda_success) return outcome;
    operation.note_launch(latest_launch_of_thread());
    for (const Buffer& each : buffers) {
        if (each.is_unwritten) note_written(each.tensor.data);
        operation.add(each.tensor, each.may_be_written ? Operand::Role::output : Operand::Role::input, each.argument,
                      each.is_unwritten ? Leftovers::tested : Leftovers::ignored);
    }
    operation.finish();
    return outcome;
}

}  // namespace

Outcome call_and_check(const EntryPoint& entry, const Arguments& arguments, CallLog& log) {
    const bool may_write =
        launches_kernel(entry.role) || entry.role == Role::launch_graph || entry.name().starts_with("cuMem");
    if (may_write && !is_within_whole_operation()) forget_checksums();
    if (entry.role == Role::launch_graph) return replay_with_recordings(entry, arguments, log);
    OperationLog* wanted = is_within_whole_operation() ? nullptr : wanted_operation_log();
    if (wanted != nullptr && launches_kernel(entry.role)) return launch_and_check(entry, arguments, log);
    if (wanted != nullptr && entry.role == Role::begin_capture) prepare_scanner(context_of(arguments[0]), *wanted);

    const Outcome outcome = call_and_log_work(entry, arguments, log);
    if (static_cast<int>(outcome.result) != cuda_success) return outcome;
    if (is_about_executable_graph(entry.role)) follow_recordings_in_graph(entry, arguments);
    if (launches_kernel(entry.role) && is_within_whole_operation() && innermost_scope()->operation)
        innermost_scope()->operation->note_launch(latest_launch_of_thread());
    if (wanted != nullptr && entry.role == Role::queue_work) note_written(arguments[0]);
    // The program may be about to act on what it has waited for, or to end.
    const bool has_waited = entry.role == Role::wait_for_stream || entry.role == Role::wait_for_context;
    if (OperationLog* any = has_waited ? wanted_operation_log() : nullptr) look_at_results(*any);
    return outcome;
}

}  // namespace pycudadbg::runtime
