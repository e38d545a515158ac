#include "core/python/frames.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/python/line_table.hpp"
#include "core/python/objects.hpp"

namespace pycudadbg::core {
namespace {

using Loops = PythonLayout::Loops;

constexpr std::size_t longest_chain = 1'000'000;
constexpr std::uint64_t largest_thread_state = 512;

struct Chain {
    std::vector<Address> nodes;
    bool complete = false;
};

// Follows a linked list that may be unreadable, cyclic or endless, up to a null or a node in `ends`.
Chain follow(const Memory& memory, std::optional<Address> at, std::uint64_t link, AddressRange ends = {}) {
    Chain chain;
    for (std::set<Address> seen; at && *at && !ends.contains(*at); at = load<Address>(memory, *at + link)) {
        if (chain.nodes.size() == longest_chain || !seen.insert(*at).second) return chain;
        chain.nodes.push_back(*at);
    }
    chain.complete = at.has_value();
    return chain;
}

class StackReader {
public:
    StackReader(const PythonLayout& layout, const Memory& memory) : layout_(layout), memory_(memory) {}

    PythonStack read(Address thread) {
        if (layout_.loops == Loops::cframe_per_frame) read_with_cframe_per_frame(thread);
        if (layout_.loops == Loops::cframe_per_group) read_with_cframe_per_group(thread);
        if (layout_.loops == Loops::entry_frames) read_with_entry_frames(thread);
        std::erase_if(stack_.loops, [](const EvalLoop& loop) { return loop.frames.empty(); });
        return std::move(stack_);
    }

private:
    struct Code {
        std::string name;
        std::string file;
        std::string line_table;
    };

    void read_with_cframe_per_frame(Address thread) {
        const auto frames = frames_from(thread + layout_.thread_frame);
        const auto cframes = cframes_of(thread);
        for (const Address frame : frames) {
            // generator.throw() links in the frames that delegate to it, which no loop is running. They
            // have their stack depth saved, as a running frame has only while it is being traced.
            const bool is_running =
                frames.size() == cframes.size() || field<std::int32_t>(frame + layout_.frame_state) < 0;
            if (is_running || stack_.loops.empty()) stack_.loops.emplace_back();
            add(frame, field<std::int32_t>(frame + layout_.frame_position));
        }
        if (cframes.size() != stack_.loops.size()) return;
        for (std::size_t i = 0; i < cframes.size(); ++i) stack_.loops[i].anchor = cframes[i];
    }

    void read_with_cframe_per_group(Address thread) {
        const auto cframes = cframes_of(thread);
        if (cframes.empty()) return;
        auto next = cframes.begin();
        for (const Address frame : frames_from(*next + layout_.cframe_frame)) {
            while (next != cframes.end() && field<Address>(*next + layout_.cframe_frame) == frame) {
                stack_.loops.push_back({.anchor = *next++, .frames = {}});
            }
            if (!is_shim(frame)) add_if_started(frame);
        }
    }

    void read_with_entry_frames(Address thread) {
        stack_.loops.emplace_back();
        for (const Address frame : frames_from(thread + layout_.thread_frame)) {
            if (is_shim(frame)) {
                stack_.loops.back().anchor = frame;
                stack_.loops.emplace_back();
            } else {
                add_if_started(frame);
            }
        }
    }

    std::vector<Address> frames_from(Address head) { return nodes(head, layout_.frame_previous); }

    std::vector<Address> cframes_of(Address thread) {
        // The root is part of the thread state, and 3.10 leaves its link uninitialised.
        return nodes(thread + layout_.thread_cframe, layout_.cframe_previous, {thread, thread + largest_thread_state});
    }

    std::vector<Address> nodes(Address head, std::uint64_t link, AddressRange ends = {}) {
        Chain chain = follow(memory_, load<Address>(memory_, head), link, ends);
        stack_.complete = stack_.complete && chain.complete;
        return std::move(chain.nodes);
    }

    int owner(Address frame) { return field<std::uint8_t>(frame + layout_.frame_state); }
    bool is_shim(Address frame) { return owner(frame) >= cpython::first_shim_owner; }

    Address code_of(Address frame) {
        return {field<std::uint64_t>(frame + layout_.frame_code) & ~layout_.code_tag_bits};
    }

    Address bytecode_of(Address frame, Address code) {
        if (layout_.code_bytecode_copies == 0) return code + layout_.code_bytecode;
        const std::uint64_t copy = field<std::uint32_t>(frame + layout_.frame_bytecode_copy);
        // The array starts with its size.
        return field<Address>(field<Address>(code + layout_.code_bytecode_copies) + sizeof(Address) * (1 + copy));
    }

    // Tracebacks leave out a frame that has not reached its first real instruction, and so do we.
    void add_if_started(Address frame) {
        const Address code = code_of(frame);
        if (!code) return;
        const auto position = field<Address>(frame + layout_.frame_position);
        const auto instruction = static_cast<std::int64_t>(position - bytecode_of(frame, code)) / 2;
        if (owner(frame) == cpython::owned_by_generator ||
            instruction >= field<std::int32_t>(code + layout_.code_first_traceable)) {
            add(frame, instruction);
        }
    }

    void add(Address frame, std::int64_t instruction) {
        const Address address = code_of(frame);
        const Code& code = read_code(address);
        if (!stack_.complete && code.name.empty()) return;
        const int first_line = field<std::int32_t>(address + layout_.code_first_line);
        const int line = python_line(layout_.lines, code.line_table, first_line, instruction);
        if (stack_.loops.empty()) stack_.loops.emplace_back();
        stack_.loops.back().frames.push_back({code.name, code.file, line, frame});
    }

    const Code& read_code(Address code) {
        const auto [entry, is_new] = codes_.try_emplace(code);
        if (is_new) {
            entry->second = {
                .name = needed(read_python_string(memory_, layout_, field<Address>(code + layout_.code_name))),
                .file = needed(read_python_string(memory_, layout_, field<Address>(code + layout_.code_file))),
                .line_table =
                    needed(read_python_bytes(memory_, layout_, field<Address>(code + layout_.code_line_table)))};
        }
        return entry->second;
    }

    template <class T>
    T field(Address address) {
        return needed(load<T>(memory_, address));
    }

    template <class T>
    T needed(std::optional<T> value) {
        if (!value) stack_.complete = false;
        return std::move(value).value_or(T{});
    }

    const PythonLayout& layout_;
    const Memory& memory_;
    std::map<Address, Code> codes_;
    PythonStack stack_;
};

// Nothing before 3.10.
std::optional<int> minor_version(const Library& interpreter, const Memory& memory) {
    if (const auto version = interpreter.find_export("Py_Version")) {
        return (load<std::uint32_t>(memory, *version).value_or(0) >> 16U) & 0xffU;
    }
    // Py_Version came with 3.11, and Py_NewRef with 3.10.
    return interpreter.find_export("Py_NewRef") ? std::optional(10) : std::nullopt;
}

std::vector<Address> interpreters_of(const PythonRuntime& runtime, const Memory& memory) {
    const auto first = load<Address>(memory, runtime.address + runtime.layout.runtime_interpreters);
    return follow(memory, first, runtime.layout.interpreter_next).nodes;
}

}  // namespace

Finding unsupported_python(std::string_view what) {
    return warning("python.unsupported-version",
                   fmt::format("{}, so stacks will have no Python frames; C++ and CUDA debugging still work", what),
                   fmt::format("use CPython 3.{} to 3.{} to see them", oldest_python_minor, newest_python_minor));
}

std::variant<PythonRuntime, Finding> find_python_runtime(const Libraries& libraries, const Memory& memory) {
    for (const auto& library : libraries.loaded()) {
        const auto runtime = library->find_export("_PyRuntime");
        const auto minor = runtime ? minor_version(*library, memory) : std::nullopt;
        if (!runtime || !minor) continue;
        if (const auto layout = python_layout(*minor, memory, *runtime)) return PythonRuntime{*runtime, *layout};
        return unsupported_python(fmt::format("this is Python 3.{}, whose layout is not known", *minor));
    }
    return unsupported_python(fmt::format("this Python is older than 3.{}, or is not CPython", oldest_python_minor));
}

ThreadStates read_thread_states(const PythonRuntime& runtime, const Memory& memory) {
    const PythonLayout& layout = runtime.layout;
    ThreadStates states;
    for (const Address interpreter : interpreters_of(runtime, memory)) {
        const auto first_thread = load<Address>(memory, interpreter + layout.interpreter_threads);
        for (const Address state : follow(memory, first_thread, layout.thread_next).nodes) {
            if (const auto pthread = load<Address>(memory, state + layout.thread_pthread)) {
                states.emplace(*pthread, state);
            }
        }
    }
    return states;
}

PythonStack read_python_stack(const PythonLayout& layout, const Memory& memory, Address thread_state) {
    return StackReader(layout, memory).read(thread_state);
}

PythonStack read_python_stack(const PythonLayout& layout, const Memory& memory, const ThreadStates& states,
                              Address pthread) {
    PythonStack whole;
    const auto [first, last] = states.equal_range(pthread);
    for (auto state = first; state != last; ++state) {
        PythonStack part = read_python_stack(layout, memory, state->second);
        whole.complete = whole.complete && part.complete;
        std::ranges::move(part.loops, std::back_inserter(whole.loops));
    }
    // Several interpreters' loops take turns on one native stack.
    if (std::distance(first, last) > 1) std::ranges::stable_sort(whole.loops, {}, &EvalLoop::anchor);
    return whole;
}

Address main_interpreter(const PythonRuntime& runtime, const Memory& memory) {
    const auto newest_first = interpreters_of(runtime, memory);
    return newest_first.empty() ? Address{} : newest_first.back();
}

std::vector<Address> read_gil_holders(const PythonRuntime& runtime, const Memory& memory) {
    const PythonLayout& layout = runtime.layout;
    std::vector<Address> holders;
    for (const Address interpreter : interpreters_of(runtime, memory)) {
        const Address gil = layout.runtime_gil != 0 ? runtime.address + layout.runtime_gil
                                                    : pointer_at(memory, interpreter + layout.interpreter_gil);
        if (load<std::int32_t>(memory, gil + layout.gil_is_locked) != 1) continue;
        holders.push_back(pointer_at(memory, pointer_at(memory, gil + layout.gil_holder) + layout.thread_pthread));
    }
    return holders;
}

}  // namespace pycudadbg::core
