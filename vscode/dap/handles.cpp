#include "vscode/dap/handles.hpp"

namespace pycudadbg::vscode::dap {

ThreadId thread_in(const gdb::View& view) { return view.gpu ? ThreadId::gpu : ThreadId{core::number(view.os_thread)}; }

void select_thread(gdb::Attachment& session, ThreadId thread) {
    gdb::Focus& focus = session.focus();
    if (thread_in(focus.view()) == thread) return;
    if (thread == ThreadId::gpu) return focus.switch_gpu_thread("");
    focus.select_thread(core::OsThreadId{core::number(thread)});
}

void select_frame(gdb::Attachment& session, const FramePlace& frame) {
    select_thread(session, frame.thread);
    session.focus().select_frame(frame.index);
}

}  // namespace pycudadbg::vscode::dap
