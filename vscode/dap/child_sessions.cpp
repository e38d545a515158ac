#include "vscode/dap/child_sessions.hpp"

#include <fcntl.h>
#include <fmt/core.h>

namespace pycudadbg::vscode::dap {

bool ChildSessions::take(const gdb::Event& event) {
    if (!parent_.abilities()->child_sessions) return false;
    if (std::holds_alternative<gdb::Exited>(event)) {
        for (auto& entry : children_) entry.second.is_over = true;
        ++runs_;
    }
    if (const auto* stopped = std::get_if<gdb::Stopped>(&event)) {
        if (!stopped->view.process.is_first) on_stop(*stopped);
        return !stopped->view.process.is_first;
    }
    const auto* resuming = std::get_if<gdb::Resuming>(&event);
    const auto* ended = std::get_if<gdb::ProcessEnded>(&event);
    if (ended == nullptr && (resuming == nullptr || resuming->process.is_first)) return false;
    const auto child = children_.find({runs_, ended != nullptr ? ended->process.number : resuming->process.number});
    if (child == children_.end()) return true;
    child->second.untold_stop.reset();
    child->second.is_over = child->second.is_over || ended != nullptr;
    if (resuming != nullptr && child->second.adapter) child->second.adapter->on_event(event);
    return true;
}

void ChildSessions::on_stop(const gdb::Stopped& stopped) {
    const gdb::View& view = stopped.view;
    const gdb::ProcessNumber number = view.process.number;
    if (!children_.contains({runs_, number})) {
        auto loan = std::make_unique<core::TerminalLoan>(loop_, [](int /*signal*/) {});
        const std::string name = fmt::format("{} {} (pid {})", view.process.rank ? "Rank" : "Process",
                                             view.process.rank.value_or(core::number(number)), core::number(view.pid));
        const auto request = editor_.ask("startDebugging", {{"request", "attach"},
                                                            {"configuration",
                                                             {{"name", name},
                                                              {"adapter", core::link_target("/proc/self/exe").string()},
                                                              {parent_attribute, loan->socket().string()}}}});
        children_.emplace(std::pair(runs_, number), Child{name, request, std::move(loan)});
    }
    children_.at({runs_, number}).untold_stop = stopped.cause;
}

void ChildSessions::connect(gdb::ProcessNumber process, Child& child) {
    const auto streams = child.loan->streams();
    const auto copy = [&](int stream) {
        return core::Descriptor(core::checked(fcntl(streams.at(stream), F_DUPFD_CLOEXEC, 0), "dup"));
    };
    child.editor = std::make_unique<DapConnection>(
        loop_, copy(STDIN_FILENO), copy(STDOUT_FILENO),
        [this, &child](const Request& request) { on_arrival_(*child.editor, request); });
    child.editor->continue_after(2);  // The responses to `initialize` and `attach`.
    child.adapter = std::make_unique<Adapter>(parent_, *child.editor, process);
    child.editor->send_event("initialized");
}

// An editor may also agree, or say nothing, and then not come.
bool ChildSessions::is_refused(const Child& child) const {
    if (child.adapter && child.adapter->is_configured()) return false;
    return editor_.has_refused(child.request) || std::chrono::steady_clock::now() > child.deadline;
}

// With no session, nobody could ever continue it.
void ChildSessions::let_go_unseen(gdb::ProcessNumber process, Child& child) {
    child.untold_stop.reset();
    if (!std::exchange(child.has_missed_a_stop, true)) {
        parent_.on_event(core::warning(
            "dap.no-child-session",
            fmt::format("{} goes on from its stops, as the editor has not started a session for it", child.name),
            "look in the editor's log for why, or debug it with `pycudadbg run`"));
    }
    parent_.let_go(process);
}

void ChildSessions::for_each(const std::function<void(DapConnection&, Adapter&)>& serve) {
    for (auto& [key, child] : children_) {
        if (!child.editor && !child.loan->streams().empty()) connect(key.second, child);
        if (is_refused(child) && child.untold_stop && !child.is_over) let_go_unseen(key.second, child);
        if (!child.editor) continue;
        if (child.is_over) child.adapter->forget_process();
        if (child.adapter->is_configured() && child.untold_stop)
            child.adapter->show_stop(*std::exchange(child.untold_stop, std::nullopt));
        serve(*child.editor, *child.adapter);
        if (child.editor->is_gone()) child.adapter->end();
    }
    // The editor still says goodbye to one that has ended.
    std::erase_if(children_, [this](const auto& entry) {
        const Child& child = entry.second;
        if (!child.editor) return child.is_over && is_refused(child);
        return child.editor->is_gone() || child.adapter->has_disconnected();
    });
}

void ChildSessions::end_all() {
    for (auto& entry : children_) {
        if (entry.second.adapter) entry.second.adapter->forget_process();
    }
    children_.clear();
}

}  // namespace pycudadbg::vscode::dap
