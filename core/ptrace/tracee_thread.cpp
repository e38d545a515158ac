#include "core/ptrace/tracee_thread.hpp"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "core/process/proc.hpp"
#include "core/util/bytes.hpp"
#include "runtime/arch/processor.hpp"
#include "runtime/shared/tracer_protocol.hpp"

namespace pycudadbg::core {
namespace {

using processor::pc_in;
using processor::stack_pointer_in;

constexpr std::uint64_t scratch_area_size = 64;

std::uint64_t peek(OsThreadId thread, std::uint64_t address) {
    return static_cast<std::uint64_t>(ptrace(PTRACE_PEEKDATA, number(thread), address, nullptr));
}

bool is_breakpoint_trap(OsThreadId thread) {
    siginfo_t information{};
    return ptrace(PTRACE_GETSIGINFO, number(thread), nullptr, &information) == 0 &&
           information.si_code == processor::breakpoint_signal_code;
}

std::uint64_t entry_point_of(OsThreadId thread) {
    const auto vector = items_of<Elf64_auxv_t>(read_file(proc_path(ProcessId{number(thread)}, "auxv")).value_or(""));
    const auto entry = std::ranges::find(vector, std::uint64_t{AT_ENTRY}, &Elf64_auxv_t::a_type);
    return entry == vector.end() ? 0 : entry->a_un.a_val;  // NOLINT(*-union-access)
}

}  // namespace

void TraceeThread::on_stop(int wait_status) {
    is_stopped_ = true;
    if (is_in_call_) return;
    // The debugger keeps these from the program, and a ptrace event is a SIGTRAP too.
    const int signal = WSTOPSIG(wait_status);
    signal_ = (signal & ~0x80) == SIGTRAP || signal == SIGSTOP || signal == SIGTSTP ? 0 : signal;
    if (const auto step = std::exchange(displaced_step_, std::nullopt)) return finish(*step);
    has_trapped_ = signal == SIGTRAP && is_breakpoint_trap(id_);
}

void TraceeThread::before_register_write() {
    if (checkpoint_) return;
    std::string extended(tracer_protocol::largest_payload, '\0');
    iovec room{extended.data(), extended.size()};
    extended.resize(ptrace(PTRACE_GETREGSET, number(id_), processor::extended_registers, &room) == 0 ? room.iov_len
                                                                                                     : 0);
    checkpoint_ = {registers(), std::move(extended)};
    last_own_pc_ = pc_in(checkpoint_->registers);
}

void TraceeThread::after_register_write() {
    if (auto now = registers(); !is_in_scratch_area(pc_in(now))) last_own_pc_ = pc_in(now);
}

void TraceeThread::before_resume(bool is_single_step) {
    is_stopped_ = false;
    if (checkpoint_) {
        auto now = registers();
        const std::uint64_t top = stack_pointer_in(now);
        const std::uint64_t old_top = stack_pointer_in(checkpoint_->registers);
        // gdb makes its calls return to an address on the stack.
        const auto returns_to_stack = [&] { return peek(id_, top) - top < old_top - top; };
        is_in_call_ = top < old_top && (is_in_call_ || returns_to_stack());
        if (is_in_call_) return;
        if (is_single_step && is_in_scratch_area(pc_in(now))) {
            displaced_step_ = {last_own_pc_, now};
            return;
        }
    }
    checkpoint_.reset();
}

// A jump, a call or a return has changed nothing else, so it can be made again from the checkpoint.
void TraceeThread::finish(const DisplacedStep& step) {
    user_regs_struct now = registers();
    user_regs_struct departure = step.departure;
    const std::uint64_t progress = pc_in(now) - pc_in(departure);
    if (progress > processor::longest_instruction) return;
    processor::give_back_borrowed_register(now, checkpoint_.value().registers, departure, step.home);
    pc_in(now) = last_own_pc_ = step.home + progress;
    checkpoint_ = {now, {}};
    has_trapped_ = false;
}

bool TraceeThread::retry_if_at(const std::vector<Address>& gates) {
    if (gates.empty()) return false;
    user_regs_struct rewound = registers();
    pc_in(rewound) -= sizeof processor::breakpoint_instruction;
    if (std::ranges::count(gates, Address{pc_in(rewound)}) == 0) return false;
    ptrace(PTRACE_SETREGS, number(id_), nullptr, &rewound);
    has_trapped_ = false;
    resume();
    return true;
}

void TraceeThread::keep_for_next_debugger(int signal) {
    checkpoint_.reset();
    is_in_call_ = has_trapped_ = false;
    signal_ = signal;
}

void TraceeThread::repair() {
    user_regs_struct fit = checkpoint_ ? checkpoint_->registers : registers();
    // One that is still there is the program's own, or the runtime's.
    const std::uint64_t trap = pc_in(fit) - sizeof processor::breakpoint_instruction;
    if (has_trapped_ && static_cast<char>(peek(id_, trap)) != processor::breakpoint_instruction) pc_in(fit) = trap;
    ptrace(PTRACE_SETREGS, number(id_), nullptr, &fit);
    if (checkpoint_ && !checkpoint_->extended_registers.empty()) {
        iovec saved{checkpoint_->extended_registers.data(), checkpoint_->extended_registers.size()};
        ptrace(PTRACE_SETREGSET, number(id_), processor::extended_registers, &saved);
    }
    ptrace(PTRACE_POKEUSER, number(id_), processor::watchpoint_switches_offset, nullptr);
    checkpoint_.reset();
    is_in_call_ = has_trapped_ = false;
}

void TraceeThread::resume() {
    is_stopped_ = false;
    ptrace(PTRACE_CONT, number(id_), nullptr, long{std::exchange(signal_, 0)});
}

void TraceeThread::detach() const { ptrace(PTRACE_DETACH, number(id_), nullptr, long{signal_}); }

user_regs_struct TraceeThread::registers() const {
    user_regs_struct saved{};
    ptrace(PTRACE_GETREGS, number(id_), nullptr, &saved);
    return saved;
}

bool TraceeThread::is_in_scratch_area(std::uint64_t pc) {
    if (!entry_point_) entry_point_ = entry_point_of(id_);
    return pc - *entry_point_ < scratch_area_size;
}

}  // namespace pycudadbg::core
