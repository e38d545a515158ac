// Where CPython keeps what the readers of stacks and objects need. Readers ask the layout, never the version number.
#pragma once

#include <array>
#include <cstdint>

namespace pycudadbg::cpython {

// What differs among versions in the objects that are read. Offsets within an object are from the end of its header.
struct ObjectLayout {
    // Where an instance of a class has its attributes until it needs a dict.
    enum class Attributes { in_dict, values_before_dict, values_or_dict, inline_values };
    using Offset = std::uint64_t;

    Offset header = 16;
    bool has_tagged_integers = true;
    bool has_compact_keys = true;
    Offset tuple_items = 8;
    Attributes attributes = Attributes::inline_values;
    Offset managed_dict_before = 24;
    Offset type_shared_keys = 864;
    Offset split_values = 8;

    Offset code_flags = 32;
    Offset code_argument_count = 36;
    std::array<Offset, 3> code_variable_names = {80};  // Tuples that together name the frame's variables.

    Offset frame_globals = 24;  // These three are from the frame's start.
    Offset frame_locals = 40;
    Offset frame_variables = 72;
};

struct StringState {
    std::uint32_t width;  // Of a character.
    bool is_compact;      // Otherwise, as in an instance of a subclass, there is a pointer at `data`.
    std::uint64_t data;
};

struct PythonLayout {
    // Each call of the eval loop leaves a record on the C stack. Its address says exactly which
    // native frame runs which Python frames, with no need for the interpreter's symbols.
    enum class Loops {
        cframe_per_frame,  // A chain of CFrames, one for each running frame.
        cframe_per_group,  // A chain of CFrames, each pointing at its newest frame.
        entry_frames,      // A shim frame in the frame chain itself.
    };
    enum class Lines { byte_pairs, location_entries };
    using Offset = std::uint64_t;

    Loops loops = Loops::entry_frames;
    Lines lines = Lines::location_entries;

    Offset runtime_interpreters = 0;
    Offset interpreter_next = 0;
    Offset interpreter_threads = 0;
    Offset interpreter_modules = 0;

    // The GIL is in the runtime before 3.12. Since then each interpreter points to its own or a shared one.
    Offset runtime_gil = 0;
    Offset interpreter_gil = 0;
    Offset gil_holder = 8;
    Offset gil_is_locked = 16;

    Offset thread_next = 0;
    Offset thread_pthread = 0;
    Offset thread_frame = 0;   // Unused with cframe_per_group.
    Offset thread_cframe = 0;  // Unused with entry_frames.
    Offset cframe_previous = 0;
    Offset cframe_frame = 0;

    Offset frame_previous = 0;
    Offset frame_code = 0;
    Offset frame_position = 0;  // An index with byte_pairs, else a pointer into the bytecode.
    Offset frame_state = 0;     // f_stackdepth with byte_pairs, else owner.
    std::uint64_t code_tag_bits = 0;

    Offset code_file = 0;
    Offset code_name = 0;
    Offset code_line_table = 0;
    Offset code_first_line = 0;
    Offset code_bytecode = 0;
    Offset code_first_traceable = 0;

    // Free-threaded builds keep a copy of the bytecode for each thread. Elsewhere these are 0.
    Offset frame_bytecode_copy = 0;
    Offset code_bytecode_copies = 0;

    Offset bytes_size = 16;
    Offset bytes_data = 32;
    Offset string_length = 16;
    Offset string_state = 32;
    Offset string_ascii_data = 0;
    Offset string_wide_data = 0;
    unsigned string_kind_bit = 2;

    // For the remote execution of PEP 768, from 3.14. Before that these are 0.
    Offset interpreter_allows_scripts = 0;
    Offset thread_eval_breaker = 0;
    Offset thread_script_request = 0;
    Offset request_is_pending = 0;
    Offset request_path = 0;
    Offset request_path_size = 0;

    ObjectLayout objects{};

    [[nodiscard]] StringState state_of_string(std::uint32_t state) const {
        const std::uint32_t flags = state >> string_kind_bit;
        const bool is_compact = (flags & 0b1000U) != 0;
        const bool is_ascii = (flags & 0b10000U) != 0;
        return {flags & 0b111U, is_compact, is_compact && is_ascii ? string_ascii_data : string_wide_data};
    }
};

// Of a frame's owner.
inline constexpr int owned_by_generator = 1;
inline constexpr int first_shim_owner = 3;

}  // namespace pycudadbg::cpython
