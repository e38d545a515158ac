#include "gdb/python/injected_call.hpp"

#include "core/process/memory.hpp"
#include "gdb/api/errors.hpp"

namespace pycudadbg::gdb {

processor::Registers inject_call(Threads& threads, core::ProcessId pid, ThreadNumber thread, core::Address call,
                                 std::uint64_t argument) {
    const processor::Registers home = threads.registers(thread);
    const auto frame = processor::injected_call_frame(home, argument);
    if (!core::store(pid, {frame.stack_pointer}, frame.words))
        throw refusal("the program's memory cannot be written, so Python cannot be called");
    threads.jump(thread, call, core::Address{frame.stack_pointer});
    return home;
}

}  // namespace pycudadbg::gdb
