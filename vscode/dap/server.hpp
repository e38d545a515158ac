#pragma once

#include "vscode/dap/adapter.hpp"

namespace pycudadbg::vscode::dap {

// Speaks the Debug Adapter Protocol on stdin and stdout until the editor leaves. False if that broke the protocol.
bool serve(Renderer render);

}  // namespace pycudadbg::vscode::dap
