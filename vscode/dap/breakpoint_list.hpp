#pragma once

#include <map>
#include <string>
#include <vector>

#include "gdb/api/job.hpp"
#include "vscode/dap/connection.hpp"

namespace pycudadbg::vscode::dap {

// The editor's breakpoints. They can be set before there is a job, and outlast a restart.
class BreakpointList {
public:
    explicit BreakpointList(DapConnection& editor) : editor_(editor) {}

    // Replaces those of one file, or with no file those of functions. Gives their states.
    Json replace(const core::Path& file, const Json& wanted);
    void set_filters(const gdb::ExceptionFilters& filters);

    // A new job, which is given them all, or null.
    void serve(gdb::Job* job);

    // Tells the editor of those that have bound, moved or found their reason.
    void report_changes();

    [[nodiscard]] Json ids_of(int number) const;

private:
    struct Entry {
        int id = 0;
        Json wanted;
        int number = 0;  // In the job. 0 if that has none.
        std::string refusal{};
        Json reported{};
    };

    void add_to_job(const core::Path& file, Entry& entry);
    [[nodiscard]] Json state_of(const Entry& entry) const;

    DapConnection& editor_;
    gdb::Job* job_ = nullptr;
    std::map<core::Path, std::vector<Entry>> entries_;
    gdb::ExceptionFilters filters_;
    int last_id_ = 0;
};

}  // namespace pycudadbg::vscode::dap
