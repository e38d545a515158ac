// The remote execution of PEP 768, by which a thread of CPython 3.14 or later runs a script at its next safe point.
#pragma once

#include <optional>
#include <string>

#include "core/python/frames.hpp"

namespace pycudadbg::core {

// A script that a thread has been asked to run. The process must be stopped for both calls.
class RemoteScript {
public:
    // Nothing if this Python does not have remote execution, or has it switched off.
    static std::optional<RemoteScript> request(ProcessId pid, const PythonRuntime& runtime, Address pthread,
                                               const Path& script);

    // If it has yet to start. Python would complain of a file that has gone.
    void withdraw() const;

private:
    RemoteScript(ProcessId pid, Address is_pending, Address path, std::string script)
        : pid_(pid), is_pending_(is_pending), path_(path), script_(std::move(script)) {}

    ProcessId pid_;
    Address is_pending_;
    Address path_;
    std::string script_;
};

}  // namespace pycudadbg::core
