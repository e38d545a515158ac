#include "gdb/python/agent_loader.hpp"

#include <fmt/format.h>

#include "core/util/hex.hpp"
#include "gdb/api/errors.hpp"
#include "gdb/python/injected_call.hpp"

PYCUDADBG_DEFINE_LIBRARY_OPENER(pycudadbg_opener, pycudadbg_opener_exit, pycudadbg_opener_end)

namespace pycudadbg::gdb {
namespace {

// The agent is loaded as an extension, under its own name for files, so that the script is in no stack.
constexpr std::string_view remote_script = R"(exec(compile("""
import _imp, sys
try:
    _imp.create_dynamic(type(sys.implementation)(name="pycudadbg", origin=bytes.fromhex("{}").decode(errors="surrogateescape")))
except ImportError:
    pass
""", "{}", "exec")))";

// The rest of the last page of a library's code is executable, and nobody's.
std::optional<core::Address> find_room(const core::Libraries& libraries, std::size_t size) {
    for (const auto& library : libraries.loaded()) {
        const core::Address end = library->range().end;
        const std::uint64_t room = -end.value % processor::page_size;
        if (library->path().is_absolute() && !library->is_gpu_driver() && room >= size) return end;
    }
    return std::nullopt;
}

}  // namespace

void AgentLoader::take_over() {
    if (parts_.folder == nullptr || !parts_.stacks.python()) return;
    if (!parts_.agent.is_joined()) parts_.agent.await();
    if (!parts_.folder->problem().empty()) return fail(parts_.folder->problem(), "give it one that can be written to");
    if (parts_.agent.is_allowed()) fail_if_refused([this] { adopt_runtime(); });
}

void AgentLoader::fail_if_refused(const std::function<void()>& work) {
    try {
        work();
    } catch (const core::Error& problem) {
        if (parts_.debugger.is_lost()) throw;
        fail(problem.what());
    }
}

bool AgentLoader::adopt_runtime() {
    const auto mapped = core::find_mapped_runtime(parts_.pid);
    if (!mapped) return false;
    if (!mapped->file) throw refusal("it has the agent of another version of pycudadbg");
    runtime_ = parts_.libraries.insert(mapped->file, mapped->load_bias);
    runtime_path_ = mapped->path;
    protocol::SocketPath socket{};
    parts_.folder->socket().native().copy(socket.data(), socket.size() - 1);
    if (!core::store(parts_.pid, runtime_export(protocol::joining_socket_symbol), socket))
        throw refusal("its memory cannot be written");
    parts_.symbols.load_unwind_table(runtime_);
    trap_ = parts_.debugger.insert_breakpoint(runtime_export(protocol::trap_site_symbol));
    return true;
}

void AgentLoader::send(ThreadNumber thread, bool may_run_python) {
    has_sent_thread_ = true;
    fail_if_refused([&] {
        // While another thread is opening it, the runtime may be mapped and not yet fit to run.
        const bool is_open = runtime_ || (openings_.empty() && adopt_runtime());
        is_open ? start_agent(thread, may_run_python) : open_runtime(thread, may_run_python);
    });
}

core::Address AgentLoader::write_opener() const {
    const auto open = parts_.libraries.find_export("dlopen");
    const auto explain = parts_.libraries.find_export("dlerror");
    if (!open || !explain) throw refusal("it has no dlopen");

    const std::string_view code(pycudadbg_opener, pycudadbg_opener_end);
    const std::array functions{*open, *explain};
    std::string image(code);
    image.append(reinterpret_cast<const char*>(functions.data()), sizeof functions);
    image.append(parts_.folder->runtime_library().native()).push_back('\0');
    const auto place = find_room(parts_.libraries, image.size());
    if (!place) throw refusal("none of its libraries has room for the code that would load the agent");
    if (!core::write_memory(parts_.pid, *place, std::as_bytes(std::span(image))))
        throw refusal("its memory cannot be written");
    return *place;
}

void AgentLoader::open_runtime(ThreadNumber thread, bool may_run_python) {
    if (!opener_) opener_ = write_opener();
    const auto address_of = [this](const char* label) {
        return opener_ + static_cast<std::uint64_t>(label - pycudadbg_opener);
    };
    const int breakpoint = parts_.debugger.insert_breakpoint(address_of(pycudadbg_opener_exit), thread);
    const auto home = inject_call(parts_.threads, parts_.pid, thread, opener_, address_of(pycudadbg_opener_end).value);
    openings_[thread] = {home, may_run_python, breakpoint};
}

bool AgentLoader::take_hit(int debugger_number, ThreadNumber thread) {
    if (!is_opening_in(thread) || openings_.at(thread).breakpoint != debugger_number) return false;
    const Opening opening = openings_.extract(thread).mapped();
    const processor::Registers& home = opening.home;
    parts_.debugger.delete_breakpoint(opening.breakpoint);
    const core::ProcessMemory memory(parts_.pid);
    const core::Address complaint = pointer_at(memory, {processor::injected_call_frame(home, 0).stack_pointer});
    parts_.threads.jump(thread, {home[processor::program_counter]}, core::Address{home[processor::stack_pointer]});
    fail_if_refused([&] {
        if (complaint || !(runtime_ || adopt_runtime()))
            throw refusal("it cannot load the agent: " +
                          load_c_string(memory, complaint).value_or("dlopen has failed"));
        start_agent(thread, opening.may_run_python);
    });
    return true;
}

void AgentLoader::start_agent(ThreadNumber thread, bool may_run_python) {
    using Work = protocol::InjectedWork;
    if (may_run_python) joining_threads_.insert(thread);
    if (!may_run_python && request_script(thread)) return;
    inject_call(parts_.threads, parts_.pid, thread, runtime_export(protocol::injected_call_symbol),
                static_cast<std::uint64_t>(may_run_python ? Work::join_here : Work::join_soon));
}

bool AgentLoader::request_script(ThreadNumber thread) {
    const core::PythonRuntime& python = *parts_.stacks.python();
    if (runtime_path_.empty() || python.layout.request_path_size == 0) return false;
    // No step ends in a file of this name, and the agent may have started by the time that it runs.
    const core::Path script = parts_.folder->add_file(
        protocol::agent_file, fmt::format(remote_script, core::in_hex(runtime_path_.native()), protocol::agent_file));
    script_ = core::RemoteScript::request(parts_.pid, python, parts_.threads.pthread(thread), script);
    return script_.has_value();
}

void AgentLoader::fail(std::string_view why, std::string remedy) {
    if (parts_.agent.step()) parts_.interrupt();  // Or that step would never end.
    parts_.agent.give_up(why, std::move(remedy));
}

void AgentLoader::leave() {
    if (script_) script_->withdraw();
    if (runtime_) core::wake_joined_agent(parts_.pid);
}

}  // namespace pycudadbg::gdb
