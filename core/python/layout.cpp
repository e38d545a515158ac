#include "core/python/layout.hpp"

#include <array>

namespace pycudadbg::core {
namespace {

using Layout = PythonLayout;

constexpr Layout python_3_10{
    .loops = Layout::Loops::cframe_per_frame,
    .lines = Layout::Lines::byte_pairs,
    .runtime_interpreters = 32,
    .interpreter_threads = 8,
    .interpreter_modules = 856,
    .runtime_gil = 352,
    .thread_next = 8,
    .thread_pthread = 176,
    .thread_frame = 24,
    .thread_cframe = 48,
    .cframe_previous = 8,
    .frame_previous = 24,
    .frame_code = 32,
    .frame_position = 96,
    .frame_state = 80,
    .code_file = 104,
    .code_name = 112,
    .code_line_table = 120,
    .code_first_line = 40,
    .string_ascii_data = 48,
    .string_wide_data = 72,
    .objects = {.has_tagged_integers = false,
                .has_compact_keys = false,
                .attributes = ObjectLayout::Attributes::in_dict,
                .split_values = 0,
                .code_flags = 20,
                .code_argument_count = 0,
                .code_variable_names = {56, 72, 64},
                .frame_globals = 48,
                .frame_locals = 56,
                .frame_variables = 352},
};

constexpr Layout python_3_11{
    .loops = Layout::Loops::cframe_per_group,
    .runtime_interpreters = 40,
    .interpreter_threads = 16,
    .interpreter_modules = 888,
    .runtime_gil = 360,
    .thread_next = 8,
    .thread_pthread = 152,
    .thread_cframe = 56,
    .cframe_previous = 16,
    .cframe_frame = 8,
    .frame_previous = 48,
    .frame_code = 32,
    .frame_position = 56,
    .frame_state = 69,
    .code_file = 112,
    .code_name = 120,
    .code_line_table = 136,
    .code_first_line = 72,
    .code_bytecode = 184,
    .code_first_traceable = 168,
    .string_ascii_data = 48,
    .string_wide_data = 72,
    .objects = {.has_tagged_integers = false,
                .attributes = ObjectLayout::Attributes::values_before_dict,
                .type_shared_keys = 856,
                .split_values = 0,
                .code_argument_count = 40,
                .frame_globals = 8,
                .frame_locals = 24},
};

constexpr Layout python_3_12{
    .loops = Layout::Loops::cframe_per_group,
    .runtime_interpreters = 40,
    .interpreter_threads = 72,
    .interpreter_modules = 944,
    .interpreter_gil = 384,
    .thread_next = 8,
    .thread_pthread = 136,
    .thread_cframe = 56,
    .cframe_previous = 8,
    .cframe_frame = 0,
    .frame_previous = 8,
    .frame_code = 0,
    .frame_position = 56,
    .frame_state = 70,
    .code_file = 112,
    .code_name = 120,
    .code_line_table = 136,
    .code_first_line = 68,
    .code_bytecode = 192,
    .code_first_traceable = 176,
    .string_ascii_data = 40,
    .string_wide_data = 56,
    .objects = {.attributes = ObjectLayout::Attributes::values_or_dict, .split_values = 0},
};

// Where in _Py_DebugOffsets each offset is published. 0: not in that version.
struct Published {
    Layout::Offset Layout::*field;
    std::uint64_t in_3_13;
    std::uint64_t in_3_14;
    std::uint64_t in_3_15;
};

constexpr std::array published = std::to_array<Published>({
    {&Layout::runtime_interpreters, 40, 40, 40},
    {&Layout::interpreter_next, 64, 64, 64},
    {&Layout::interpreter_threads, 72, 72, 72},
    {&Layout::interpreter_modules, 88, 96, 96},
    {&Layout::interpreter_gil, 112, 120, 120},
    {&Layout::thread_next, 168, 192, 192},
    {&Layout::thread_frame, 184, 208, 208},
    {&Layout::thread_pthread, 192, 216, 240},
    {&Layout::frame_previous, 232, 256, 320},
    {&Layout::frame_code, 240, 264, 328},
    {&Layout::frame_position, 248, 272, 336},
    {&Layout::frame_state, 264, 288, 352},
    {&Layout::frame_bytecode_copy, 0, 304, 368},
    {&Layout::code_file, 280, 320, 384},
    {&Layout::code_name, 288, 328, 392},
    {&Layout::code_line_table, 304, 344, 408},
    {&Layout::code_first_line, 312, 352, 416},
    {&Layout::code_bytecode, 344, 384, 448},
    {&Layout::code_bytecode_copies, 0, 392, 456},
    {&Layout::bytes_size, 520, 600, 696},
    {&Layout::bytes_data, 528, 608, 704},
    {&Layout::string_state, 544, 624, 720},
    {&Layout::string_length, 552, 632, 728},
    {&Layout::string_ascii_data, 560, 640, 736},
    {&Layout::thread_eval_breaker, 0, 712, 840},
    {&Layout::thread_script_request, 0, 720, 848},
    {&Layout::interpreter_allows_scripts, 0, 728, 856},
    {&Layout::request_is_pending, 0, 736, 864},
    {&Layout::request_path, 0, 744, 872},
    {&Layout::request_path_size, 0, 752, 880},
});

constexpr ObjectLayout objects_3_14{.tuple_items = 16, .frame_variables = 80};
constexpr ObjectLayout objects_3_15{.tuple_items = 16, .type_shared_keys = 872, .frame_variables = 80};

std::optional<Layout> published_layout(std::uint64_t Published::*column, const ObjectLayout& objects,
                                       const Memory& memory, Address runtime) {
    constexpr std::uint64_t free_threaded_at = 16;
    constexpr std::uint64_t largest_offset = 1U << 20U;
    if (load_bytes(memory, runtime, 8) != "xdebugpy") return std::nullopt;

    Layout layout{.objects = objects};
    for (const Published& row : published) {
        if (row.*column == 0) continue;
        const auto offset = load<std::uint64_t>(memory, runtime + row.*column);
        if (!offset || *offset > largest_offset) return std::nullopt;
        layout.*row.field = *offset;
    }
    // These are not published, but lie at a fixed distance from one that is.
    const bool has_copies = layout.code_bytecode_copies != 0;
    layout.code_first_traceable = (has_copies ? layout.code_bytecode_copies : layout.code_bytecode) - 16;
    layout.string_wide_data = layout.string_ascii_data + 16;
    if (has_copies) layout.string_kind_bit = 8;
    if (word_at(memory, runtime + free_threaded_at) != 0) {
        // The switch that turns the GIL on comes first.
        layout.gil_holder += 8;
        layout.gil_is_locked += 8;
    }
    // A free-threaded build's objects have a longer header, and none before it for the garbage collector.
    layout.objects.header = layout.bytes_size;
    layout.objects.managed_dict_before -= layout.objects.header - objects.header;
    layout.code_tag_bits = 0b11;
    return layout;
}

}  // namespace

std::optional<PythonLayout> python_layout(int minor, const Memory& memory, Address runtime) {
    switch (minor) {
        case 10: return python_3_10;
        case 11: return python_3_11;
        case 12: return python_3_12;
        case 13: return published_layout(&Published::in_3_13, {}, memory, runtime);
        case 14: return published_layout(&Published::in_3_14, objects_3_14, memory, runtime);
        case 15: return published_layout(&Published::in_3_15, objects_3_15, memory, runtime);
        default: return std::nullopt;
    }
}

}  // namespace pycudadbg::core
