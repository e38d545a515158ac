#include "vscode/dap/handles.hpp"

namespace pycudadbg::vscode::dap {

ThreadId thread_in(const gdb::View& view) { return view.gpu ? ThreadId::gpu : ThreadId{core::number(view.os_thread)}; }

gdb::ThreadId thread_named(ThreadId thread, gdb::Focus& focus) {
    if (thread != ThreadId::gpu) return {focus.process(), core::OsThreadId{core::number(thread)}};
    if (const auto gpu = focus.gpu_thread()) return {focus.process(), *gpu};
    throw gdb::refusal("no kernel is running under this debugger", "stop in a kernel first");
}

}  // namespace pycudadbg::vscode::dap
