#pragma once

#include "core/util/files.hpp"
#include "gdb/api/events.hpp"

namespace pycudadbg::cli {

// Writes events as JSON Lines, as docs/reference.md describes them.
class JsonOutput {
public:
    // "-" is stdout.
    explicit JsonOutput(const core::Path& path);

    void show(const gdb::Event& event);
    [[nodiscard]] const std::optional<core::Finding>& failure() const { return file_.failure(); }

private:
    core::OutputFile file_;
};

}  // namespace pycudadbg::cli
