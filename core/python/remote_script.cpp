#include "core/python/remote_script.hpp"

namespace pycudadbg::core {

std::optional<RemoteScript> RemoteScript::request(ProcessId pid, const PythonRuntime& runtime, Address pthread,
                                                  const Path& script) {
    constexpr std::uint64_t please_stop = 1U << 5U;  // A bit of the eval breaker.
    const PythonLayout& layout = runtime.layout;
    const ProcessMemory memory(pid);
    const ThreadStates states = read_thread_states(runtime, memory);
    if (script.native().size() >= layout.request_path_size || states.count(pthread) != 1 ||
        load<std::int32_t>(memory, main_interpreter(runtime, memory) + layout.interpreter_allows_scripts) != 1)
        return std::nullopt;

    const Address state = states.find(pthread)->second;
    const Address request = state + layout.thread_script_request;
    const Address breaker = state + layout.thread_eval_breaker;
    RemoteScript made(pid, request + layout.request_is_pending, request + layout.request_path, script);
    const bool is_made =
        load<std::int32_t>(memory, made.is_pending_) == 0 &&
        write_memory(pid, made.path_, std::as_bytes(std::span(script.c_str(), made.script_.size() + 1))) &&
        store(pid, made.is_pending_, std::int32_t{1}) && store(pid, breaker, word_at(memory, breaker) | please_stop);
    return is_made ? std::optional(std::move(made)) : std::nullopt;
}

void RemoteScript::withdraw() const {
    // The thread may have ended, and its memory be another's.
    if (load_c_string(ProcessMemory(pid_), path_) == script_) store(pid_, is_pending_, std::int32_t{0});
}

}  // namespace pycudadbg::core
