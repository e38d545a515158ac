#include "runtime/checks/torch_objects.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <cstring>

#include "runtime/cuda/captures.hpp"
#include "runtime/cuda/entry_points.hpp"
#include "runtime/shared/torch_layout.hpp"

// NOLINTBEGIN(performance-no-int-to-ptr)
namespace pycudadbg::runtime {
namespace {

using torch_layout::Geometry;

// These have never moved.
enum Tag : std::uint32_t { tensor_tag = 1, real_tag = 3, integer_tag = 5 };
constexpr std::size_t references_at = 8;
constexpr std::size_t list_items_at = 16;
enum RecordScope { function_scope, backward_scope, scope_count = 10 };

// A std::vector starts so.
struct BoxedValues {
    const BoxedValue* begin;
    const BoxedValue* end;
};

struct Torch {
    torch_layout::Offsets offsets{};
    std::uint64_t plain_keys = 0;
    std::uint32_t list_tag = 0;
    std::uint32_t bool_tag = 0;
    // In a RecordFunction. Before its inputs are its sequence number and whether it has a schema, and after its
    // outputs is the thread of the forward pass.
    std::size_t inputs_at = 0;
    std::size_t outputs_at = 0;

    const char* (*name)(const RecordFunction*) = nullptr;
    const char* (*overload)(const RecordFunction*) = nullptr;
    std::size_t (*count_inputs)(const RecordFunction*) = nullptr;
    std::size_t (*count_outputs)(const RecordFunction*) = nullptr;
    std::uint64_t (*thread_id)() = nullptr;
    int (*get_stream)(int gpu, std::uint64_t* stream) = nullptr;  // Null in a build for the CPU.
};

Torch torch;

template <class T>
T member_at(const void* object, std::size_t offset) {
    T value{};
    std::memcpy(&value, static_cast<const std::byte*>(object) + offset,
                sizeof(T));  // NOLINT(bugprone-sizeof-expression)
    return value;
}

// For an address that may be anything.
template <class T>
std::optional<T> try_to_read(std::uint64_t address) {
    T value{};
    const iovec ours{&value, sizeof value};
    const iovec theirs{reinterpret_cast<void*>(address), sizeof value};
    return process_vm_readv(getpid(), &ours, 1, &theirs, 1, 0) == sizeof value ? std::optional(value) : std::nullopt;
}

std::uint64_t number_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

Place place_on(int gpu) {
    static DriverFunction<std::uint64_t*, int> retain{"cuDevicePrimaryCtxRetain"};
    static std::array<call_log::Counter, 128> contexts;
    if (std::uint64_t context = 0; contexts[gpu] == 0 && retain(&context, gpu) == cuda_success) contexts[gpu] = context;
    std::uint64_t stream = 0;
    if (torch.get_stream == nullptr || torch.get_stream(gpu, &stream) != 0) return {};
    return {contexts[gpu], stream == 0 ? legacy_stream : stream};
}

// An at::RecordFunctionCallback. A start gives a std::unique_ptr, through a hidden first argument.
struct Callback {
    void** (*start)(void** context, const RecordFunction&);
    void (*end)(const RecordFunction&, void* context);
    double sampling = 1;
    std::array<bool, scope_count> scopes{};
    bool needs_inputs = false;
    bool needs_outputs = false;
    bool needs_ids = false;
};

std::array<Observer, 2> observers;

template <RecordScope scope>
Callback callback_for(Observer observer) {
    observers[scope] = observer;
    Callback callback{[](void** context, const RecordFunction& function) {
                          observers[scope].start(function);
                          *context = nullptr;
                          return context;
                      },
                      [](const RecordFunction& function, void* /*context*/) { observers[scope].end(function); }};
    callback.scopes[scope] = true;
    callback.needs_inputs = callback.needs_outputs = scope == function_scope;
    return callback;
}

TorchSamples sample;
constexpr std::size_t most_function_size = 512;
constexpr std::string_view sample_name = "aten::index_put_";

void find_inputs(const RecordFunction& function) {
    for (std::size_t at = 16; function.name() == sample_name && torch.inputs_at == 0 && at < most_function_size;
         at += 8) {
        const auto [start, size] = try_to_read<std::array<std::uint64_t, 2>>(number_of(&function) + at)
                                       .value_or(std::array<std::uint64_t, 2>{});
        const auto values = size == 4 ? try_to_read<std::array<BoxedValue, 4>>(start) : std::nullopt;
        if (!values || tensor_in(values->front()) != sample.written) continue;
        const auto items = try_to_read<std::uint64_t>((*values)[1].payload + list_items_at);
        const auto first = try_to_read<BoxedValue>(items.value_or(0));
        if (!first || tensor_in(*first) != sample.indices || member_at<std::uint8_t>(&function, at - 16) != 1) continue;
        torch.inputs_at = at;
        torch.list_tag = (*values)[1].tag;
        torch.bool_tag = (*values)[3].tag;
    }
}

void find_outputs(const RecordFunction& function) {
    for (std::size_t at = torch.inputs_at + 16;
         function.name() == sample_name && torch.outputs_at == 0 && at < most_function_size; at += 8) {
        const auto [start, end] = try_to_read<std::array<std::uint64_t, 2>>(number_of(&function) + at)
                                      .value_or(std::array<std::uint64_t, 2>{});
        const auto value = end - start == sizeof(BoxedValue) ? try_to_read<BoxedValue>(start) : std::nullopt;
        if (value && tensor_in(*value) == sample.written) torch.outputs_at = at;
    }
}

bool find_tensor_offsets() {
    return std::ranges::any_of(torch_layout::known_offsets, [](const torch_layout::Offsets& offsets) {
        const auto geometry = try_to_read<Geometry>(number_of(sample.written) + offsets.sizes);
        const std::uint64_t storage =
            try_to_read<std::uint64_t>(number_of(sample.written) + offsets.first_member).value_or(0) +
            offsets.first_member;
        torch.offsets = offsets;
        return geometry && geometry->dispatch_keys == sample.keys &&
               try_to_read<std::uint64_t>(storage) == sample.data &&
               try_to_read<std::uint64_t>(storage + torch_layout::storage_size_at) == sample.bytes;
    });
}

template <class Function>
bool bind(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(function_in(sample.library, symbol));
    return function != nullptr;
}

}  // namespace

TorchTensor read_torch_tensor(const TensorImpl* implementation) {
    const auto geometry = member_at<Geometry>(implementation, torch.offsets.sizes);
    const auto* storage = member_at<const void*>(implementation, torch.offsets.first_member);
    if (geometry.dispatch_keys == 0) return {TorchTensor::Kind::undefined};
    if ((geometry.dispatch_keys & ~torch.plain_keys) != 0 || storage == nullptr ||
        geometry.dimensions > Shape::most_dimensions || element_size_of(geometry.scalar_type) == 0)
        return {TorchTensor::Kind::other};

    TorchTensor read{
        .kind = TorchTensor::Kind::plain,
        .implementation = implementation,
        .storage = member_at<std::uint64_t>(storage, torch.offsets.first_member),
        .storage_size = member_at<std::uint64_t>(storage, torch.offsets.first_member + torch_layout::storage_size_at),
        .references = member_at<std::uint32_t>(implementation, references_at)};
    Shape& shape = read.tensor.shape;
    shape.scalar_type = geometry.scalar_type;
    shape.dimensions = geometry.dimensions;
    const bool is_inline = shape.dimensions <= torch_layout::inline_dimensions;
    const auto* sizes = is_inline ? geometry.sizes_and_strides.data()
                                  : reinterpret_cast<const std::int64_t*>(geometry.sizes_and_strides[0]);
    std::copy_n(sizes, shape.dimensions, shape.sizes.begin());
    std::copy_n(sizes + (is_inline ? torch_layout::inline_dimensions : shape.dimensions), shape.dimensions,
                shape.strides.begin());
    const std::uint64_t offset = geometry.storage_offset * element_size_of(shape.scalar_type);
    read.tensor.data = read.storage + offset;
    if (geometry.device_type == torch_layout::cuda_device && geometry.device_index >= 0) {
        shape.gpu = geometry.device_index;
        read.tensor.place = place_on(shape.gpu);
    }
    // FSDP frees a storage and keeps its views.
    const bool is_there = geometry.count == 0 || (read.storage != 0 && offset + extent_of(shape) <= read.storage_size);
    return is_there && read.tensor.place.is_gpu() == (geometry.device_type != 0)
               ? read
               : TorchTensor{TorchTensor::Kind::other};
}

const TensorImpl* tensor_in(const BoxedValue& value) {
    return value.tag == tensor_tag ? reinterpret_cast<const TensorImpl*>(value.payload) : nullptr;
}

std::span<const BoxedValue> items_in(const BoxedValue& value) {
    if (value.tag != torch.list_tag) return {&value, 1};
    const auto [begin, end] = member_at<BoxedValues>(reinterpret_cast<const void*>(value.payload), list_items_at);
    return {begin, end};
}

std::optional<double> real_in(const BoxedValue& value) {
    return value.tag == real_tag ? std::optional(scan::double_from(value.payload)) : std::nullopt;
}

std::optional<std::uint64_t> integer_in(const BoxedValue& value) {
    if (value.tag == torch.bool_tag) return value.payload & 1U;
    return value.tag == integer_tag ? std::optional(value.payload) : std::nullopt;
}

bool RecordFunction::is_operator() const { return member_at<std::uint8_t>(this, torch.inputs_at - 16) == 1; }
std::string_view RecordFunction::name() const { return torch.name(this); }
std::string_view RecordFunction::overload() const { return torch.overload(this); }

// TorchScript gives its whole stack.
std::span<const BoxedValue> RecordFunction::inputs() const {
    const std::span all(member_at<const BoxedValue*>(this, torch.inputs_at),
                        member_at<std::size_t>(this, torch.inputs_at + 8));
    return all.last(std::min(all.size(), torch.count_inputs(this)));
}

std::optional<std::span<const BoxedValue>> RecordFunction::outputs() const {
    const auto [begin, end] = member_at<BoxedValues>(this, torch.outputs_at);
    const std::span all(begin, end);
    const std::size_t count = torch.count_outputs(this);
    return all.size() < count ? std::nullopt : std::optional(all.last(count));
}

std::optional<std::uint64_t> RecordFunction::gradient_key(bool is_gradient) const {
    const auto sequence = member_at<std::int64_t>(this, torch.inputs_at - 8);
    if (sequence < 0) return std::nullopt;
    const std::uint64_t thread =
        is_gradient ? member_at<std::uint64_t>(this, torch.outputs_at + 24) : torch.thread_id();
    return (thread << 48U) + sequence;
}

bool observe_torch(const TorchSamples& samples, Observer of_operations, Observer of_gradients) {
    sample = samples;
    torch.plain_keys = samples.plain_keys;
    std::uint64_t (*add)(Callback) = nullptr;
    void (*remove)(std::uint64_t) = nullptr;
    bind(torch.get_stream, "aoti_torch_get_current_cuda_stream");
    const bool has_functions = bind(add, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE") &&
                               bind(remove, "_ZN2at14removeCallbackEm") &&
                               bind(torch.name, "_ZNK2at14RecordFunction4nameEv") &&
                               bind(torch.overload, "_ZNK2at14RecordFunction13overload_nameEv") &&
                               bind(torch.count_inputs, "_ZNK2at14RecordFunction10num_inputsEv") &&
                               bind(torch.count_outputs, "_ZNK2at14RecordFunction11num_outputsEv") &&
                               bind(torch.thread_id, "_ZN2at14RecordFunction15currentThreadIdEv");
    if (!has_functions || !find_tensor_offsets()) return false;
    const std::uint64_t sampling = add(callback_for<function_scope>({find_inputs, find_outputs}));
    samples.run_operation();
    remove(sampling);
    if (torch.inputs_at == 0 || torch.outputs_at == 0) return false;
    add(callback_for<function_scope>(of_operations));
    add(callback_for<backward_scope>(of_gradients));
    return true;
}

}  // namespace pycudadbg::runtime
// NOLINTEND(performance-no-int-to-ptr)
