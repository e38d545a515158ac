#include "runtime/cuda/python_stack.hpp"

#include <pthread.h>

#include <cstring>
#include <utility>

#include "runtime/cuda/callers.hpp"
#include "runtime/support/python_api.hpp"

namespace pycudadbg::runtime {
namespace {

using cpython::PythonLayout;
using Pointer = const std::byte*;
using Deallocator = void (*)(PyObject*);

PythonLayout layout;
bool has_layout = false;

// A code object's address names it only until it is freed, so each death is counted.
std::array<std::atomic<std::uint32_t>, 4096> deaths;
Deallocator free_code = nullptr;

// How many threads are in backward() in the low bits, and above those the sum of their stacks.
constexpr unsigned count_bits = 12;
std::atomic<std::uint64_t> backward_callers;
pthread_key_t thread_end;
thread_local std::uint64_t own_share = 0;

template <class T>
T field(Pointer object, std::uint64_t offset) {
    T value;
    std::memcpy(&value, object + offset, sizeof value);
    return value;
}

auto& deaths_at(const void* code) { return deaths[reinterpret_cast<std::uintptr_t>(code) / 64 % deaths.size()]; }

std::uint64_t identity_of(Pointer code) {
    return reinterpret_cast<std::uintptr_t>(code) * 0x9e3779b97f4a7c15U +
           deaths_at(code).load(std::memory_order_relaxed);
}

void count_death_and_free(PyObject* code) {
    ++deaths_at(code);
    free_code(code);
}

bool has_frame_objects() { return layout.lines == PythonLayout::Lines::byte_pairs; }

Pointer innermost_frame() {
    // As Python ends, it frees the frames of daemon threads.
    if (!has_layout || Py_IsInitialized() == 0) return nullptr;
    const auto* thread = reinterpret_cast<Pointer>(PyGILState_GetThisThreadState());
    if (thread == nullptr) return nullptr;
    if (layout.loops != PythonLayout::Loops::cframe_per_group) return field<Pointer>(thread, layout.thread_frame);
    return field<Pointer>(field<Pointer>(thread, layout.thread_cframe), layout.cframe_frame);
}

Pointer caller_of(Pointer frame) { return field<Pointer>(frame, layout.frame_previous); }
int owner_of(Pointer frame) { return has_frame_objects() ? 0 : field<std::uint8_t>(frame, layout.frame_state); }

Pointer untagged(Pointer tagged) { return tagged - (reinterpret_cast<std::uintptr_t>(tagged) & layout.code_tag_bits); }

// Null for a shim.
Pointer code_of(Pointer frame) {
    return owner_of(frame) >= cpython::first_shim_owner ? nullptr : untagged(field<Pointer>(frame, layout.frame_code));
}

std::int64_t position_of(Pointer frame) {
    return has_frame_objects() ? field<std::int32_t>(frame, layout.frame_position)
                               : field<std::int64_t>(frame, layout.frame_position);
}

std::int64_t instruction_of(Pointer frame, Pointer code) {
    if (has_frame_objects()) return position_of(frame);
    Pointer bytecode = code + layout.code_bytecode;
    if (layout.code_bytecode_copies != 0) {
        const std::uint64_t copy = field<std::uint32_t>(frame, layout.frame_bytecode_copy);
        bytecode = field<Pointer>(field<Pointer>(code, layout.code_bytecode_copies), sizeof code * (1 + copy));
    }
    return (position_of(frame) - reinterpret_cast<std::int64_t>(bytecode)) / 2;
}

bool has_started(Pointer frame, Pointer code) {
    return has_frame_objects() || owner_of(frame) == cpython::owned_by_generator ||
           instruction_of(frame, code) >= field<std::int32_t>(code, layout.code_first_traceable);
}

struct String {
    std::span<const std::byte> bytes;
    std::uint32_t width;

    [[nodiscard]] std::string_view view() const { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }
    [[nodiscard]] call_log::Code::String shape() const { return {static_cast<std::uint32_t>(bytes.size()), width}; }
};

String string_at(Pointer object) {
    const cpython::StringState state = layout.state_of_string(field<std::uint32_t>(object, layout.string_state));
    const Pointer characters = state.is_compact ? object + state.data : field<Pointer>(object, state.data);
    return {{characters, field<std::size_t>(object, layout.string_length) * state.width}, state.width};
}

String string_in(Pointer holder, std::uint64_t offset) { return string_at(field<Pointer>(holder, offset)); }

bool is_self(Pointer names, std::size_t index) {
    return string_in(names, layout.objects.header + layout.objects.tuple_items + sizeof names * index).view() == "self";
}

// Before 3.11, an argument that a closure uses has a second slot, among those that follow the plain variables.
std::size_t slot_of_self(Pointer code, Pointer plain_names) {
    const cpython::ObjectLayout& objects = layout.objects;
    if (!has_frame_objects()) return 0;
    const auto* cell_names = field<Pointer>(code, objects.header + objects.code_variable_names[1]);
    for (std::size_t cell = 0; cell < field<std::size_t>(cell_names, objects.header); ++cell) {
        if (is_self(cell_names, cell)) return field<std::size_t>(plain_names, objects.header) + cell;
    }
    return 0;
}

// 0 unless it is a method.
[[gnu::noinline]] std::uint64_t self_in(Pointer frame, Pointer code) {
    const cpython::ObjectLayout& objects = layout.objects;
    if (field<int>(code, objects.header + objects.code_argument_count) == 0) return 0;
    const auto* names = field<Pointer>(code, objects.header + objects.code_variable_names[0]);
    if (!is_self(names, 0)) return 0;
    const Pointer self =
        untagged(field<Pointer>(frame, objects.frame_variables + sizeof frame * slot_of_self(code, names)));
    const bool is_cell = self != nullptr && field<Pointer>(self, objects.header - sizeof self) == PyCell_Type;
    return reinterpret_cast<std::uintptr_t>(is_cell ? field<Pointer>(self, objects.header) : self);
}

// 32 layers share one line, and differ only in this. 0 unless the frame is that of a method named forward.
[[gnu::always_inline]] inline std::uint64_t module_in(Pointer frame, Pointer code) {
    constexpr std::string_view method = "forward";
    const auto* name = field<Pointer>(code, layout.code_name);
    const bool has_name =
        field<std::size_t>(name, layout.string_length) == method.size() && string_at(name).view() == method;
    return has_name ? self_in(frame, code) : 0;
}

InternId code_note(Pointer code) {
    const InternKey key = InternKey(InternKey::Of::code).add(identity_of(code));
    if (const InternId known = find_interned(key); known != InternId{}) return known;
    const String name = string_in(code, layout.code_name);
    const String file = string_in(code, layout.code_file);
    const auto* lines = field<Pointer>(code, layout.code_line_table);
    const call_log::Code header{field<std::int32_t>(code, layout.code_first_line), name.shape(), file.shape()};
    return intern(key, {std::as_bytes(std::span(&header, 1)),
                        name.bytes,
                        file.bytes,
                        {lines + layout.bytes_data, field<std::size_t>(lines, layout.bytes_size)}});
}

[[gnu::noinline]] InternId write_stack(InternKey key, Pointer frame) {
    std::array<call_log::PythonFrame, call_log::deepest_python_stack + 1> frames{};
    std::size_t count = 0;
    for (std::size_t depth = 0; frame != nullptr && depth < call_log::deepest_python_stack; ++depth) {
        const Pointer code = code_of(frame);
        if (code != nullptr && has_started(frame, code))
            frames[count++] = {code_note(code), instruction_of(frame, code), module_in(frame, code)};
        frame = caller_of(frame);
    }
    return intern(key, {std::as_bytes(std::span(frames.data(), count + (frame == nullptr ? 0 : 1)))});
}

bool is_in_backward() {
    const Pointer frame = innermost_frame();
    const Pointer code = frame == nullptr ? nullptr : code_of(frame);
    if (code == nullptr) return false;
    const std::string_view name = string_in(code, layout.code_name).view();
    if (name == "_engine_run_backward") return true;
    // Before PyTorch 2.3.
    return (name == "backward" || name == "grad") &&
           string_in(code, layout.code_file).view().ends_with("/torch/autograd/__init__.py");
}

void set_own_share(std::uint64_t share) {
    if (share == own_share) return;
    backward_callers += share - std::exchange(own_share, share);
    pthread_setspecific(thread_end, &own_share);
}

}  // namespace

void read_python_with(const PythonLayout& given) {
    if (has_layout) return;
    layout = given;
    constexpr std::uint64_t deallocator_after_header = 32;
    std::atomic_ref deallocator(
        *reinterpret_cast<Deallocator*>(PyCode_Type + layout.objects.header + deallocator_after_header));
    free_code = deallocator;
    deallocator = count_death_and_free;
    has_layout = pthread_key_create(&thread_end, [](void* /*share*/) { set_own_share(0); }) == 0;
}

InternId python_stack() {
    const Pointer innermost = innermost_frame();
    if (innermost == nullptr) return {};
    InternKey key(InternKey::Of::python_stack);
    Pointer frame = innermost;
    for (std::size_t depth = 0; frame != nullptr && depth < call_log::deepest_python_stack; ++depth) {
        const Pointer code = code_of(frame);
        key.add(code == nullptr ? 1 : identity_of(code) + (static_cast<std::uint64_t>(position_of(frame)) << 24U));
        if (const std::uint64_t module = code == nullptr ? 0 : module_in(frame, code)) key.add(module);
        frame = caller_of(frame);
    }
    const InternId known = find_interned(key.add(frame == nullptr ? 0 : 1));
    return known != InternId{} ? known : write_stack(key, innermost);
}

void notice_backward_caller() {
    const bool is_caller = is_in_backward() && !is_autograd_thread();
    set_own_share(is_caller ? (static_cast<std::uint64_t>(python_stack()) << count_bits) + 1 : 0);
}

InternId backward_callers_stack() {
    const std::uint64_t callers = backward_callers.load(std::memory_order_relaxed);
    const bool is_known = callers % (1U << count_bits) == 1 && is_autograd_thread();
    return is_known ? InternId{callers >> count_bits} : InternId{};
}

void forget_backward_callers() {
    backward_callers = 0;
    own_share = 0;
}

}  // namespace pycudadbg::runtime
