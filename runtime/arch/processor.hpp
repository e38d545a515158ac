// Everything that depends on the processor.
#pragma once

#include <elf.h>
#include <linux/audit.h>
#include <sys/ucontext.h>
#include <sys/user.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <string_view>

#ifndef __x86_64__
#error "pycudadbg supports x86-64 only"
#endif

namespace pycudadbg::processor {

inline constexpr std::uint16_t elf_machine = EM_X86_64;
inline constexpr std::uint32_t audit_architecture = AUDIT_ARCH_X86_64;
inline constexpr std::string_view name = "x86-64";
inline constexpr std::string_view debian_library_folder = "/usr/lib/x86_64-linux-gnu";
inline constexpr std::uint64_t page_size = 4096;

struct DataRelocation {
    std::size_t size = 0;  // 0 for a kind that debug info and unwind tables do not use.
    bool is_relative = false;
};

inline DataRelocation data_relocation(std::uint64_t type) {
    if (type == R_X86_64_32 || type == R_X86_64_PC32) return {4, type == R_X86_64_PC32};
    if (type == R_X86_64_64 || type == R_X86_64_PC64) return {8, type == R_X86_64_PC64};
    return {};
}

// gdb's names for the registers that unwinding needs, indexed by DWARF number.
inline constexpr std::array<std::string_view, 17> register_names = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi",
                                                                    "rbp", "rsp", "r8",  "r9",  "r10", "r11",
                                                                    "r12", "r13", "r14", "r15", "rip"};
inline constexpr std::size_t second_argument = 4;
inline constexpr std::size_t stack_pointer = 7;
inline constexpr std::size_t program_counter = 16;
using Registers = std::array<std::uint64_t, register_names.size()>;

inline Registers registers_in(const user_regs_struct& saved) {
    return {saved.rax, saved.rdx, saved.rcx, saved.rbx, saved.rsi, saved.rdi, saved.rbp, saved.rsp, saved.r8,
            saved.r9,  saved.r10, saved.r11, saved.r12, saved.r13, saved.r14, saved.r15, saved.rip};
}

inline auto& pc_in(user_regs_struct& saved) { return saved.rip; }
inline auto& stack_pointer_in(user_regs_struct& saved) { return saved.rsp; }
inline std::uint64_t pthread_in(const user_regs_struct& saved) { return saved.fs_base; }

// The registers of the code that a signal interrupted. `saved` gives what the context does not hold.
inline user_regs_struct interrupted_registers(const mcontext_t& context, user_regs_struct saved) {
    using Saved = user_regs_struct;
    constexpr std::array order = {&Saved::r8,  &Saved::r9,  &Saved::r10, &Saved::r11, &Saved::r12, &Saved::r13,
                                  &Saved::r14, &Saved::r15, &Saved::rdi, &Saved::rsi, &Saved::rbp, &Saved::rbx,
                                  &Saved::rdx, &Saved::rax, &Saved::rcx, &Saved::rsp, &Saved::rip, &Saved::eflags};
    for (std::size_t i = 0; i < order.size(); ++i) saved.*order[i] = context.gregs[i];
    return saved;
}

inline user_regs_struct registers_of_pthread(std::uint64_t pthread) {
    user_regs_struct saved{};
    saved.cs = 0x33;  // 64-bit code.
    saved.fs_base = pthread;
    return saved;
}

inline constexpr long extended_registers = NT_X86_XSTATE;

inline constexpr std::uint64_t red_zone_size = 128;

inline bool is_page_fault(const mcontext_t& context) { return context.gregs[REG_TRAPNO] == 14; }
inline std::uint64_t page_fault_address(const mcontext_t& context) { return context.gregs[REG_CR2]; }

// A gdb expression for pthread_self(), by which CPython knows its threads.
inline constexpr std::string_view pthread_self_expression = "$fs_base";

// Where thread-local storage is, from pthread_self().
inline constexpr std::uint64_t thread_local_table_offset = 8;
inline std::uint64_t static_thread_locals(std::uint64_t pthread, std::uint64_t offset) { return pthread - offset; }

// The registers in the caller of a function that has no frame of its own. `load` reads a word of the program's memory.
template <class Load>
Registers before_call(Registers registers, Load load) {
    registers[program_counter] = load(registers[stack_pointer]);
    registers[stack_pointer] += sizeof(std::uint64_t);
    return registers;
}

// These three are for a traced thread that is stopped at the start of a system call.
inline std::uint64_t system_call_number(const user_regs_struct& registers) { return registers.orig_rax; }

inline unsigned long long& system_call_argument(user_regs_struct& registers, int index) {
    using Saved = user_regs_struct;
    constexpr std::array order = {&Saved::rdi, &Saved::rsi, &Saved::rdx, &Saved::r10, &Saved::r8, &Saved::r9};
    return registers.*order.at(static_cast<std::size_t>(index));
}

inline void skip_system_call(user_regs_struct& registers, int error) {
    registers.orig_rax = ~0ULL;
    registers.rax = static_cast<unsigned long long>(-error);
}

// The kernel's result: an error is a negative errno.
inline long system_call(long number, long first, long second, long third, long fourth, long fifth, long sixth) {
    register long r10 asm("r10") = fourth;
    register long r8 asm("r8") = fifth;
    register long r9 asm("r9") = sixth;
    asm volatile("syscall"
                 : "+a"(number)
                 : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                 : "rcx", "r11", "memory");
    return number;
}

inline constexpr char breakpoint_instruction = '\xcc';
inline constexpr int breakpoint_signal_code = SI_KERNEL;
inline constexpr std::uint64_t longest_instruction = 15;
inline constexpr std::size_t watchpoint_status_offset = offsetof(user, u_debugreg[6]);
inline constexpr std::size_t watchpoint_switches_offset = offsetof(user, u_debugreg[7]);

// When gdb runs an instruction away from its `home`, it replaces an address that is relative to the program counter
// with one that is relative to some other register, which it sets to the end of the instruction.
inline void give_back_borrowed_register(user_regs_struct& now, const user_regs_struct& before,
                                        const user_regs_struct& departure, std::uint64_t home) {
    using Saved = user_regs_struct;
    for (const auto each :
         {&Saved::rax, &Saved::rcx, &Saved::rdx, &Saved::rbx, &Saved::rbp, &Saved::rsi, &Saved::rdi}) {
        if (departure.*each != before.*each && departure.*each - home <= longest_instruction) now.*each = before.*each;
    }
}

// Stops in the debugger with SIGTRAP, whatever the thread's signal mask.
inline void trap() { asm volatile("int3"); }

// An injected call runs a function from any instruction, and then goes on from there with every register as it was.
// The debugger writes `words` at the new stack pointer, which is below the red zone, and jumps to the injected call.
struct InjectedCallFrame {
    std::uint64_t stack_pointer;
    std::array<std::uint64_t, 2> words;
};

inline InjectedCallFrame injected_call_frame(const Registers& registers, std::uint64_t argument) {
    return {registers[stack_pointer] - 144, {argument, registers[program_counter]}};
}

// A thread that was stopped while it waited in a system call has one of the kernel's codes for that as its result.
inline bool was_waiting_in_system_call(const Registers& registers) {
    const auto error = -static_cast<std::int64_t>(registers[0]);
    return error == EINTR || (error >= 512 && error <= 516);
}

// The arguments of a call to a function whose signature is not known, as a stub has saved them.
struct Arguments {
    struct OnStack {
        std::array<std::uint64_t, 16> words;
    };

    std::array<std::uint64_t, 6> integers;
    std::array<double, 8> reals;
    std::uintptr_t within_stub;
    std::uintptr_t return_address;
    OnStack on_stack;

    // Of those that are integers or pointers.
    std::uint64_t operator[](std::size_t index) const {
        return index < integers.size() ? integers[index] : on_stack.words[index - integers.size()];
    }

    template <class T>
    [[nodiscard]] T* pointer(std::size_t index) const {
        return reinterpret_cast<T*>((*this)[index]);  // NOLINT(performance-no-int-to-ptr)
    }

    std::uint64_t pass_to(void* function) const {
        using Word = std::uint64_t;
        using Any = Word (*)(Word, Word, Word, Word, Word, Word, double, double, double, double, double, double, double,
                             double, OnStack);
        const auto& [i0, i1, i2, i3, i4, i5] = integers;
        const auto& [r0, r1, r2, r3, r4, r5, r6, r7] = reals;
        return reinterpret_cast<Any>(function)(i0, i1, i2, i3, i4, i5, r0, r1, r2, r3, r4, r5, r6, r7, on_stack);
    }
};

inline constexpr std::size_t stub_size = 16;
inline constexpr const char* oldest_glibc_version = "GLIBC_2.2.5";

}  // namespace pycudadbg::processor

// clang-format off
// The body of an injected call, around `work`, which finds its argument at 16(%rbp). Vector registers are saved whole,
// if the processor has XSAVE. The caller gives the last instruction, `ret $128`.
#define PYCUDADBG_WITH_REGISTERS_SAVED(work)                                                               \
    ".cfi_signal_frame; .cfi_def_cfa %rsp, 144; .cfi_offset %rip, -136;"                                   \
    "pushfq; .cfi_def_cfa_offset 152; push %rbp; .cfi_def_cfa_offset 160; .cfi_offset %rbp, -160;"         \
    "mov %rsp, %rbp; .cfi_def_cfa_register %rbp; push %rbx; .cfi_offset %rbx, -168;"                       \
    ".irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11; push %\\r; .endr;"                                 \
    "sub $2688, %rsp; and $-64, %rsp; cld; mov $1, %eax; cpuid; mov %ecx, %ebx; bt $27, %ebx; jnc 1f;"     \
    "lea 512(%rsp), %rdi; mov $8, %ecx; xor %eax, %eax; rep stosq;"                                        \
    "mov $0xe7, %eax; xor %edx, %edx; xsave64 (%rsp); jmp 2f; 1: fxsave64 (%rsp); 2: emms;"                \
    work ";"                                                                                               \
    "bt $27, %ebx; jnc 3f; mov $0xe7, %eax; xor %edx, %edx; xrstor64 (%rsp); jmp 4f; 3: fxrstor64 (%rsp);" \
    "4: lea -80(%rbp), %rsp; .irp r, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax; pop %\\r; .endr;"          \
    "pop %rbx; .cfi_restore %rbx; pop %rbp; .cfi_def_cfa %rsp, 152; .cfi_restore %rbp;"                    \
    "popfq; .cfi_def_cfa_offset 144; lea 8(%rsp), %rsp; .cfi_def_cfa_offset 136;"

// It exports its start, and its last instruction as `exit`.
#define PYCUDADBG_DEFINE_INJECTED_CALL(name, exit, function)                                               \
    extern "C" [[gnu::visibility("default")]] void name();                                                 \
    asm(".pushsection .text; .type " #name ", @function; .globl " #name "; " #name ": .cfi_startproc;"     \
        PYCUDADBG_WITH_REGISTERS_SAVED("mov 16(%rbp), %rdi; call " #function)                              \
        ".globl " #exit "; " #exit ": ret $128; .cfi_endproc; .size " #name ", . - " #name "; .popsection");

// An injected call that can be copied into any process, where it opens a library. Its argument points at the addresses
// of dlopen and dlerror, and then the path. At its last instruction, `exit`, the word below the stack pointer is null,
// or dlerror's text.
#define PYCUDADBG_DEFINE_LIBRARY_OPENER(start, exit, end)                                                  \
    extern "C" [[gnu::visibility("hidden")]] const char start[], exit[], end[]; /* NOLINT(*-parentheses) */ \
    asm(".pushsection .text; .globl " #start ", " #exit ", " #end "; " #start ": .cfi_startproc;"          \
        PYCUDADBG_WITH_REGISTERS_SAVED("mov 16(%rbp), %rax; lea 16(%rax), %rdi; mov $2, %esi; call *(%rax);" \
                                       "mov 16(%rbp), %rax; call *8(%rax); mov %rax, 16(%rbp)")            \
        #exit ": ret $128; .cfi_endproc; " #end ": .popsection");

// Exports a loop in which a thread changes no register, and leaves when its `exit` is given another address.
#define PYCUDADBG_DEFINE_WAITING_LOOP(name, exit)                                                          \
    asm(".pushsection .text; .globl " #name "; .type " #name ", @function; " #name ": .cfi_startproc;"     \
        ".cfi_undefined %rip; jmp *.Lexit_of_loop(%rip); .cfi_endproc; .size " #name ", . - " #name ";"    \
        ".popsection; .pushsection .data; .balign 8; .globl " #exit "; .type " #exit ", @object;"          \
        ".size " #exit ", 8; " #exit ": .Lexit_of_loop: .quad 0; .popsection");

// Stubs that each hand their Arguments to `handler`: one exported for each of `names`, and then `spare` more.
#define PYCUDADBG_DEFINE_STUBS(table, names, spare, handler)                                               \
    extern "C" [[gnu::visibility("hidden")]] std::byte table[];                                            \
    asm(".pushsection .text; .macro stub; lea 0(%rip), %r11; jmp .Lsave_arguments; .balign 16; .endm;"     \
        ".balign 16; .globl " #table "; .hidden " #table "; " #table ": .cfi_startproc\n"                  \
        ".irp name," names "\n.globl \\name; .type \\name, @function; .size \\name, 16; \\name: stub\n.endr\n" \
        ".rept " spare "; stub; .endr;"                                                                    \
        ".Lsave_arguments: sub $120, %rsp; .cfi_def_cfa_offset 128;"                                       \
        "mov %rdi, (%rsp); mov %rsi, 8(%rsp); mov %rdx, 16(%rsp); mov %rcx, 24(%rsp);"                     \
        "mov %r8, 32(%rsp); mov %r9, 40(%rsp); mov %r11, 112(%rsp);"                                       \
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7; movsd %xmm\\n, 48 + 8 * \\n(%rsp); .endr;"                        \
        "mov %rsp, %rdi; call " #handler "; add $120, %rsp; .cfi_def_cfa_offset 8; ret;"                   \
        ".cfi_endproc; .popsection");

// Exports a function of two arguments that jumps to the one that `choose` returns for them, which so sees the real caller.
#define PYCUDADBG_DEFINE_SWITCH(name, choose)                                                              \
    asm(".pushsection .text; .globl " #name "; .type " #name ", @function; " #name ": .cfi_startproc;"     \
        "sub $24, %rsp; .cfi_def_cfa_offset 32; mov %rdi, (%rsp); mov %rsi, 8(%rsp); call " #choose ";"    \
        "mov (%rsp), %rdi; mov 8(%rsp), %rsi; add $24, %rsp; .cfi_def_cfa_offset 8; jmp *%rax;"            \
        ".cfi_endproc; .size " #name ", . - " #name "; .popsection");
// clang-format on
