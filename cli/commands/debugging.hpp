#pragma once

#include <functional>
#include <optional>

#include "cli/commands/options.hpp"
#include "cli/prompt/terminal.hpp"
#include "cli/render/output.hpp"
#include "gdb/api/job.hpp"

namespace pycudadbg::cli {

// What `run`, `attach` and `inspect` share: one job, on the terminal, as a batch or in the background.
class Debugging {
public:
    Debugging(const DebugOptions& options, JobTitle title) : options_(options), title_(std::move(title)) {}

    // `describe` fills in what is to be debugged, and is told whether there is a prompt. It returns false if nothing
    // is. The result is the exit status.
    using Description = std::function<bool(gdb::JobOptions&, bool has_prompt)>;
    int to_end(const Description& describe);

    void show(const gdb::Event& event);
    void leave_out_first_stop() { shows_next_stop_ = false; }

private:
    int in_background(const Description& describe);
    [[nodiscard]] gdb::JobOptions common_job_options() const;
    void debug(gdb::JobOptions options);
    void on_event(const gdb::Event& event);

    const DebugOptions& options_;
    JobTitle title_;
    bool shows_next_stop_ = true;
    std::optional<Terminal> terminal_;
    Output output_;
    Switchboard* board_ = nullptr;               // In a background job, it takes the place of the output.
    const gdb::Job* job_on_terminal_ = nullptr;  // If the program takes turns with us on the terminal.
    gdb::Exited exit_{.status = {}, .was_quit = true};
};

}  // namespace pycudadbg::cli
