#pragma once

#include <functional>
#include <optional>

#include "cli/commands/options.hpp"
#include "cli/prompt/terminal.hpp"
#include "cli/render/output.hpp"
#include "gdb/api/job.hpp"

namespace pycudadbg::cli {

// What `run`, `attach` and `inspect` share: one job, shown on the terminal or as a batch.
class Debugging {
public:
    explicit Debugging(const RunOptions& options) : options_(options), is_launched_(true) {}
    explicit Debugging(const DebugOptions& options) : options_(options), is_launched_(false) {}

    // `describe` fills in what is to be debugged, and is told whether there is a prompt. It returns false if nothing
    // is. The result is the exit status.
    int to_end(const std::function<bool(gdb::JobOptions&, bool has_prompt)>& describe);

    void show(const gdb::Event& event);
    void leave_out_first_stop() { shows_next_stop_ = false; }

private:
    [[nodiscard]] gdb::JobOptions common_job_options() const;
    void debug(gdb::JobOptions options);
    void on_event(const gdb::Event& event);

    const DebugOptions& options_;
    bool is_launched_;
    bool shows_next_stop_ = true;
    std::optional<Terminal> terminal_;
    Output output_;
    const gdb::Job* job_on_terminal_ = nullptr;  // If the program takes turns with us on the terminal.
    gdb::Exited exit_{.status = {}, .was_quit = true};
};

}  // namespace pycudadbg::cli
