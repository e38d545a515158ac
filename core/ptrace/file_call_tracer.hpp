// Follows each use of a file by a tree of processes, whatever they are written in and however they are linked. It needs
// no privilege. It is ptrace, as a seccomp notification would make `open` and `stat` fail with EINTR.
#pragma once

#include <functional>

#include "core/process/child.hpp"
#include "core/ptrace/file_calls.hpp"

namespace pycudadbg::core {

class FileCallListener {
public:
    struct Verdict {
        int error = 0;      // If not 0, the call fails with it.
        Path substitute{};  // If not empty, the call is made on this file.
    };

    virtual ~FileCallListener() = default;
    virtual Verdict on_use(OsThreadId thread, const FileUse& use) = 0;
    // It has ended, or has become another program.
    virtual void forget(OsThreadId thread) = 0;
};

// Runs `body` in a child, and returns when that ends. It reaps any child of this process, and descendants that are
// still running are killed when this process ends. Nothing if tracing is not allowed; `body` has not run then.
std::optional<ExitStatus> trace_file_calls(const std::function<void()>& body, FileCallListener& listener);

bool can_trace_file_calls();

}  // namespace pycudadbg::core
