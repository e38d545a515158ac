#pragma once

#include "core/util/files.hpp"
#include "gdb/api/events.hpp"

namespace pycudadbg::cli {

// Its records, as docs/reference.md describes them.
std::string json_lines(const gdb::Event& event);

class JsonOutput {
public:
    // "-" is stdout.
    explicit JsonOutput(const core::Path& path);

    void show(const gdb::Event& event) { write(json_lines(event)); }
    void write(std::string_view lines) { file_.write(lines); }
    [[nodiscard]] const std::optional<core::Finding>& failure() const { return file_.failure(); }

private:
    core::OutputFile file_;
};

}  // namespace pycudadbg::cli
