// The editor's sessions for processes other than the first. For each it starts another `pycudadbg dap`, which only
// lends us its connection, so all are served from the one job.
#pragma once

#include <map>
#include <memory>

#include "core/doctor/debuggers.hpp"
#include "core/process/terminal_loan.hpp"
#include "vscode/dap/adapter.hpp"

namespace pycudadbg::vscode::dap {

inline constexpr const char* parent_attribute = "parentSocket";

class ChildSessions {
public:
    ChildSessions(core::EventLoop& loop, DapConnection& editor, Adapter& parent,
                  std::function<void(DapConnection&, const Request&)> on_arrival)
        : loop_(loop), editor_(editor), parent_(parent), on_arrival_(std::move(on_arrival)) {}

    // False if the event is for the first session.
    bool take(const gdb::Event& event);

    // Meets the sessions that have connected, parts with those that are over, and gives `serve` each one that is left.
    void for_each(const std::function<void(DapConnection&, Adapter&)>& serve);

    void end_all();

private:
    struct Child {
        std::string name;
        std::int64_t request = 0;  // With which the editor was asked to start it.
        std::unique_ptr<core::TerminalLoan> loan;
        std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::now() + core::debugger_patience();
        std::unique_ptr<DapConnection> editor{};
        std::unique_ptr<Adapter> adapter{};
        std::optional<gdb::StopCause> untold_stop{};
        bool is_over = false;
        bool has_missed_a_stop = false;
    };

    void on_stop(const gdb::Stopped& stopped);
    void connect(gdb::ProcessNumber process, Child& child);
    [[nodiscard]] bool is_refused(const Child& child) const;
    void let_go_unseen(gdb::ProcessNumber process, Child& child);

    core::EventLoop& loop_;
    DapConnection& editor_;
    Adapter& parent_;
    std::function<void(DapConnection&, const Request&)> on_arrival_;
    std::map<std::pair<int, gdb::ProcessNumber>, Child>
        children_;  // By run and process, as a restart counts processes afresh.
    int runs_ = 0;
};

}  // namespace pycudadbg::vscode::dap
