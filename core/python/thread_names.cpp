#include "core/python/thread_names.hpp"

#include "core/python/objects.hpp"
#include "core/python/variables.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr std::uint64_t most_threads = 100'000;

// The module is found by its own frame, with which each of its threads starts.
Address find_active_threads(const PythonRuntime& runtime, const ObjectReader& reader) {
    for (const auto& [pthread, state] : read_thread_states(runtime, reader.memory())) {
        const PythonStack stack = read_python_stack(runtime.layout, reader.memory(), state);
        if (stack.loops.empty() || stack.loops.back().frames.empty()) continue;
        const PythonFrame& first = stack.loops.back().frames.back();
        if (first.function.ends_with("_bootstrap") && first.file.ends_with("threading.py"))
            return object_named(read_globals(reader, first.address), "_active");
    }
    return {};
}

}  // namespace

std::map<OsThreadId, std::string> read_thread_names(const PythonRuntime& runtime, const Memory& memory) {
    const ObjectReader reader(runtime.layout, memory);
    const Address active = find_active_threads(runtime, reader);
    std::map<OsThreadId, std::string> names;
    if (reader.kind_of(active) != ObjectReader::Kind::dict) return names;
    for (const auto& entry : reader.entries(active, most_threads)) {
        const Address id = reader.attribute(entry.value, "_native_id");
        const Address name = reader.attribute(entry.value, "_name");
        // A dummy stands for a thread that something else started, and whose own name says more.
        if (reader.kind_of(id) != ObjectReader::Kind::integer || reader.kind_of(name) != ObjectReader::Kind::text ||
            reader.is_instance(entry.value, "_DummyThread"))
            continue;
        const auto thread = parse_number<int>(read_python_integer(memory, runtime.layout, id).value_or(""));
        if (auto text = read_python_string(memory, runtime.layout, name); thread && text)
            names[OsThreadId{*thread}] = std::move(*text);
    }
    return names;
}

}  // namespace pycudadbg::core
