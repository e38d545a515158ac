#pragma once

#include <functional>
#include <optional>

#include "cli/options.hpp"
#include "cli/output.hpp"
#include "cli/terminal.hpp"
#include "gdb/job.hpp"

namespace pycudadbg::cli {

// What `run` and `attach` share: one job, shown on the terminal or as a batch.
class Debugging {
public:
    explicit Debugging(const RunOptions& options) : options_(options), is_attached_(false) {}
    explicit Debugging(const AttachOptions& options) : options_(options), is_attached_(true) {}

    // `describe` fills in what is to be debugged, and is told whether there is a prompt. Returns the exit status.
    int to_end(const std::function<void(gdb::JobOptions&, bool has_prompt)>& describe);

private:
    [[nodiscard]] gdb::JobOptions common_job_options() const;
    void debug(gdb::JobOptions options);
    void on_event(const gdb::Event& event);
    void show(const gdb::Event& event);

    const DebugOptions& options_;
    bool is_attached_;
    std::optional<Terminal> terminal_;
    Output output_;
    std::optional<core::ProcessId> program_group_;  // If the program takes turns with us on the terminal.
    gdb::Exited exit_;
};

}  // namespace pycudadbg::cli
