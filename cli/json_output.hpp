#pragma once

#include "core/files.hpp"
#include "gdb/events.hpp"

namespace pycudadbg::cli {

// Writes events as JSON Lines, as docs/reference.md describes them.
class JsonOutput {
public:
    // "-" is stdout.
    explicit JsonOutput(const core::Path& path);

    void show(const gdb::Event& event) const;

private:
    core::Descriptor file_;
};

}  // namespace pycudadbg::cli
