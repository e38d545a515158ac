#pragma once

namespace pycudadbg::cli::mcp {

// Serves a client on stdin and stdout until it leaves. The jobs that it has started go on.
void serve();

}  // namespace pycudadbg::cli::mcp
