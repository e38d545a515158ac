#include "core/ptrace/tracee.hpp"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "core/process/memory.hpp"
#include "core/process/proc.hpp"
#include "core/util/bytes.hpp"
#include "runtime/arch/processor.hpp"

namespace pycudadbg::core {
namespace {

using tracer_protocol::Reply;

// A call that is given up may leave a lock held, so it gets a moment to end.
constexpr std::chrono::seconds time_for_call{1};
// A thread in a stuck driver may never stop.
constexpr std::chrono::seconds time_to_stop{5};

Reply outcome(long result) { return {result, result == -1 ? errno : 0}; }

void send_stop(OsThreadId thread) { syscall(SYS_tkill, number(thread), SIGSTOP); }

bool writes_registers(const tracer_protocol::Request& request) {
    const int operation = request.operation;
    return operation == PTRACE_SETREGS || operation == PTRACE_SETFPREGS || operation == PTRACE_SETREGSET ||
           (operation == PTRACE_POKEUSER && request.address < sizeof(user_regs_struct));
}

}  // namespace

Reply Tracee::trace(const tracer_protocol::Request& request, std::span<std::byte>& payload) {
    const auto operation = static_cast<__ptrace_request>(request.operation);
    const OsThreadId id{request.thread};
    if (operation == PTRACE_ATTACH) return attach(id);
    const auto found = threads_.find(id);
    if (found == threads_.end()) return {-1, ESRCH};
    TraceeThread& thread = found->second;

    if (writes_registers(request)) thread.before_register_write();
    if (operation == PTRACE_CONT || operation == PTRACE_SINGLESTEP || operation == PTRACE_SYSCALL)
        thread.before_resume(operation == PTRACE_SINGLESTEP);
    if (operation == PTRACE_DETACH && process_of(ProcessId{request.thread}) == pid_ && !gates().empty()) {
        thread.keep_for_next_debugger(static_cast<int>(request.data));
        return {};
    }
    // As gdb leaves, it lets a new fork go with its copy of the breakpoints.
    if (const ProcessId pid{request.thread}; operation == PTRACE_DETACH && process_of(pid) != pid_)
        undo_breakpoints(pid);
    if (operation == PTRACE_POKETEXT) note_poke(id, {request.address}, request.data);

    iovec registers{payload.data(), payload.size()};
    const bool is_register_set = operation == PTRACE_GETREGSET || operation == PTRACE_SETREGSET;
    const void* pointer = is_register_set ? static_cast<void*>(&registers) : payload.data();
    errno = 0;
    const Reply reply = outcome(ptrace(operation, request.thread, request.address,
                                       payload.empty() ? request.data : reinterpret_cast<std::uintptr_t>(pointer)));
    payload = payload.first(registers.iov_len);
    if (writes_registers(request)) thread.after_register_write();
    if (operation == PTRACE_DETACH && reply.result == 0) threads_.erase(found);
    return reply;
}

// To the next debugger, a thread that is held looks like any that it has just attached to.
Reply Tracee::attach(OsThreadId id) {
    if (held_.erase(id) > 0 && threads_.contains(id)) {
        send_stop(id);
        if (threads_.at(id).is_stopped()) threads_.at(id).resume();
        return {};
    }
    const Reply reply = outcome(ptrace(PTRACE_ATTACH, number(id), nullptr, nullptr));
    if (reply.result != 0) return reply;
    if (pid_ == no_process) pid_ = ProcessId{number(id)};
    threads_.try_emplace(id, id);
    return reply;
}

std::vector<Address> Tracee::gates() const {
    const off_t size = lseek(handover_.get(), 0, SEEK_END);
    return size <= 0 ? std::vector<Address>{} : items_of<Address>(read_range(handover_, 0, size));
}

// A thread at a gate traps again and again, so that it takes the debugger's SIGSTOP as any thread does.
Reply Tracee::wait(pid_t pid, int options) {
    for (std::size_t turn = 0; turn <= threads_.size(); ++turn) {
        const Reply reply = wait_once(pid, options);
        const auto thread = threads_.find(OsThreadId{static_cast<int>(reply.result)});
        if (thread == threads_.end() || !thread->second.has_trapped() || !thread->second.retry_if_at(gates()))
            return reply;
    }
    return {};
}

Reply Tracee::wait_once(pid_t pid, int options) {
    int status = 0;
    Reply reply = outcome(waitpid(pid, &status, options | WNOHANG));
    if (reply.result <= 0) return reply;
    reply.status = status;
    const OsThreadId id{static_cast<int>(reply.result)};
    const int event = status >> 16;
    // After an exec there is one thread, and nothing of the old code.
    if (event == PTRACE_EVENT_EXEC && number(id) == number(pid_)) ledger_.clear();
    if (event == PTRACE_EVENT_EXEC || !WIFSTOPPED(status)) threads_.erase(id);
    if (WIFSTOPPED(status)) threads_.try_emplace(id, id).first->second.on_stop(status);
    if (unsigned long child = 0;
        (event == PTRACE_EVENT_CLONE || event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK) &&
        ptrace(PTRACE_GETEVENTMSG, number(id), nullptr, &child) == 0) {
        const OsThreadId child_id{static_cast<int>(child)};
        threads_.try_emplace(child_id, child_id);
    }
    return reply;
}

void Tracee::note_breakpoint(Address at, char original) {
    if (original != processor::breakpoint_instruction) ledger_[at] = original;
}

// Before version 12, gdb writes a breakpoint as part of a word.
void Tracee::note_poke(OsThreadId id, Address at, std::uint64_t word) {
    const long before = ptrace(PTRACE_PEEKTEXT, number(id), at.value, nullptr);
    for (std::size_t i = 0; i < sizeof word; ++i) {
        if (bytes_of(word)[i] == processor::breakpoint_instruction) note_breakpoint(at + i, bytes_of(before)[i]);
    }
}

void Tracee::collect_events() {
    while (wait(-1, __WALL).result > 0) {
    }
}

void Tracee::hold() {
    for (const auto& [id, thread] : threads_) {
        if (!thread.is_stopped() && !thread.is_in_call()) send_stop(id);
    }
    wait_while(
        [this] {
            collect_events();
            return is_any_running(&TraceeThread::is_in_call);
        },
        time_for_call);
    for (const auto& [id, thread] : threads_) {
        if (!thread.is_stopped()) send_stop(id);
    }
    // The parent of a vfork cannot stop until its child has been let go.
    const auto let_forks_go = [this] {
        std::erase_if(threads_, [this](auto& entry) {
            const ProcessId pid = process_of(ProcessId{number(entry.first)});
            if (pid == pid_ || !entry.second.is_stopped()) return false;
            undo_breakpoints(pid);
            take_spare_signals(entry.first);
            entry.second.detach();
            return true;
        });
    };
    undo_breakpoints(pid_);
    wait_while(
        [&] {
            collect_events();
            let_forks_go();
            return is_any_running([](const TraceeThread& /*thread*/) { return true; });
        },
        time_to_stop);
    for (auto& [id, thread] : threads_) {
        take_spare_signals(id);
        held_.insert(id);
    }
}

void Tracee::detach() {
    for (const auto& entry : std::exchange(threads_, {})) entry.second.detach();
}

// What else gdb writes one such byte to is data, or the stack.
void Tracee::undo_breakpoints(ProcessId pid) const {
    if (ledger_.empty()) return;
    const ProcessMemory memory(pid);
    const auto spared = pid == pid_ ? gates() : std::vector<Address>{};
    for (const Mapping& mapping : read_mappings(pid)) {
        if (!mapping.executable) continue;
        for (const auto& [at, original] : std::map<Address, char>(ledger_.lower_bound(mapping.range.begin),
                                                                  ledger_.lower_bound(mapping.range.end))) {
            if (load<char>(memory, at) == processor::breakpoint_instruction && std::ranges::count(spared, at) == 0)
                write_memory(pid, at, std::as_bytes(std::span(&original, 1)));
        }
    }
}

// A SIGSTOP or SIGTRAP that is still on its way would stop or kill the program. The thread takes it before it runs.
void Tracee::take_spare_signals(OsThreadId id) {
    TraceeThread& thread = threads_.at(id);
    while (thread.is_stopped()) {
        thread.repair();
        const bool has_trap = has_queued(id, SIGTRAP) && !is_blocking(id, SIGTRAP);
        if (!has_trap && !has_queued(id, SIGSTOP) && !has_queued(ProcessId{number(id)}, SIGSTOP)) return;
        thread.resume();
        int status = 0;
        wait_while([&] { return waitpid(number(id), &status, __WALL | WNOHANG) == 0; }, time_to_stop);
        if (WIFSTOPPED(status)) thread.on_stop(status);
    }
}

bool Tracee::is_any_running(const std::function<bool(const TraceeThread&)>& counts) const {
    return std::ranges::any_of(threads_, [&](const auto& entry) {
        const std::string state =
            entry.second.is_stopped() ? "" : status_field(ProcessId{number(entry.first)}, "State");
        return !state.empty() && !state.starts_with('Z') && counts(entry.second);
    });
}

}  // namespace pycudadbg::core
