#include "core/python/spawned_rank.hpp"

#include <limits>

#include "core/binary/debug_file_locator.hpp"
#include "core/process/proc.hpp"
#include "core/python/frames.hpp"
#include "core/python/objects.hpp"
#include "core/python/variables.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

Address find_frame(const PythonRuntime& python, const Memory& memory, std::string_view function,
                   std::string_view file) {
    for (const auto& thread : read_thread_states(python, memory)) {
        for (const EvalLoop& loop : read_python_stack(python.layout, memory, thread.second).loops) {
            for (const PythonFrame& frame : loop.frames) {
                if (frame.function == function && frame.file.ends_with(file)) return frame.address;
            }
        }
    }
    return {};
}

// /proc has only what the process started with.
Environment os_environ(const ObjectReader& reader, Address frame) {
    const auto bytes = [&](Address object) {
        return read_python_bytes(reader.memory(), reader.layout(), object).value_or("");
    };
    const Address module = object_named(read_globals(reader, frame), "os");
    const Address variables = reader.attribute(reader.attribute(module, "environ"), "_data");
    Environment environment;
    for (const auto& [name, value] : reader.entries(variables, std::numeric_limits<std::uint64_t>::max()))
        environment.set(bytes(name), bytes(value));
    return environment;
}

}  // namespace

bool is_spawned_by_multiprocessing(ProcessId pid) { return command_line_of(pid).ends_with(" --multiprocessing-fork"); }

std::optional<GivenRank> read_spawned_rank(ProcessId pid) {
    DebugFileLocator debug_files({}, {}, [](const Finding& /*finding*/) {});
    Libraries libraries(pid, debug_files);
    libraries.discover();
    const ProcessMemory memory(pid);
    const auto outcome = find_python_runtime(libraries, memory);
    const auto* python = std::get_if<PythonRuntime>(&outcome);
    if (python == nullptr) return std::nullopt;
    const Address torchs_frame = find_frame(*python, memory, "_wrap", "/torch/multiprocessing/spawn.py");
    const Address frame =
        torchs_frame ? torchs_frame : find_frame(*python, memory, "spawn_main", "/multiprocessing/spawn.py");
    if (!frame) return std::nullopt;

    const ObjectReader reader(python->layout, memory);
    const Environment now = os_environ(reader, frame);
    const Environment at_start = environment_of(pid);
    const auto as_given = [&](std::optional<Rank> rank) { return GivenRank{rank, GivenRank::Source::spawn, pid}; };
    const auto has_set = [&](const char* name) { return now.get(name) != at_start.get(name); };
    if (now.has("RANK") && (has_set("RANK") || has_set("WORLD_SIZE")))
        return as_given(parse_rank(now.get("RANK"), now.get("WORLD_SIZE")));
    if (!torchs_frame) return std::nullopt;

    const auto inherited = given_rank(pid);
    if (inherited && (!inherited->rank || inherited->rank->number != 0)) return as_given(std::nullopt);
    const Address index = object_named(read_variables(reader, frame, false), "i");
    return as_given(parse_rank(read_python_integer(memory, python->layout, index).value_or(""), ""));
}

}  // namespace pycudadbg::core
