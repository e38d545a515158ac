// Everything that depends on the processor.
#pragma once

#include <elf.h>
#include <sys/user.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#ifndef __x86_64__
#error "pycudadbg supports x86-64 only"
#endif

namespace pycudadbg::processor {

inline constexpr std::uint16_t elf_machine = EM_X86_64;
inline constexpr std::uint64_t page_size = 4096;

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

inline std::uint64_t pthread_in(const user_regs_struct& saved) { return saved.fs_base; }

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

// The kernel's result: an error is a negative errno.
inline long system_call(long number, long first, long second, long third, long fourth, long fifth) {
    register long r10 asm("r10") = fourth;
    register long r8 asm("r8") = fifth;
    asm volatile("syscall"
                 : "+a"(number)
                 : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8)
                 : "rcx", "r11", "memory");
    return number;
}

inline constexpr char breakpoint_instruction = '\xcc';

// Stops in the debugger with SIGTRAP, whatever the thread's signal mask.
inline void trap() { asm volatile("int3"); }

// A detour calls a function from any instruction, and then goes on from there with every register as it was.
// The debugger writes `words` at the new stack pointer, which is below the red zone, and jumps to the detour.
struct DetourFrame {
    std::uint64_t stack_pointer;
    std::array<std::uint64_t, 2> words;
};

inline DetourFrame detour_frame(const Registers& registers, std::uint64_t argument) {
    return {registers[stack_pointer] - 144, {argument, registers[program_counter]}};
}

}  // namespace pycudadbg::processor

// clang-format off
#define PYCUDADBG_DEFINE_DETOUR(name, function)                                                           \
    extern "C" [[gnu::visibility("hidden")]] void name();                                                 \
    asm(".pushsection .text; .type " #name ", @function; .globl " #name "; .hidden " #name "; " #name ":" \
        ".cfi_startproc; .cfi_signal_frame; .cfi_def_cfa %rsp, 144; .cfi_offset %rip, -136;"              \
        "pushfq; .cfi_def_cfa_offset 152; push %rbp; .cfi_def_cfa_offset 160; .cfi_offset %rbp, -160;"    \
        "mov %rsp, %rbp; .cfi_def_cfa_register %rbp;"                                                     \
        ".irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11; push %\\r; .endr;"                            \
        "sub $512, %rsp; and $-16, %rsp; fxsave (%rsp);"                                                  \
        "mov 16(%rbp), %rdi; cld; call " #function ";"                                                    \
        "fxrstor (%rsp); lea -72(%rbp), %rsp;"                                                            \
        ".irp r, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax; pop %\\r; .endr;"                             \
        "pop %rbp; .cfi_def_cfa %rsp, 152; .cfi_restore %rbp; popfq; .cfi_def_cfa_offset 144;"            \
        "lea 8(%rsp), %rsp; .cfi_def_cfa_offset 136; ret $128;"                                           \
        ".cfi_endproc; .size " #name ", . - " #name "; .popsection");
// clang-format on
