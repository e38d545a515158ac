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
    const int number = view.process.number;
    if (!children_.contains({runs_, number})) {
        auto loan = std::make_unique<core::TerminalLoan>(loop_, [](int /*signal*/) {});
        const std::string name =
            view.process.rank ? fmt::format("Rank {}", *view.process.rank) : fmt::format("Process {}", number);
        editor_.ask("startDebugging", {{"request", "attach"},
                                       {"configuration",
                                        {{"name", fmt::format("{} (pid {})", name, core::number(view.pid))},
                                         {"adapter", core::link_target("/proc/self/exe").string()},
                                         {parent_attribute, loan->socket().string()}}}});
        children_.emplace(std::pair(runs_, number), Child{std::move(loan)});
    }
    children_.at({runs_, number}).untold_stop = stopped.cause;
}

void ChildSessions::connect(int process, Child& child) {
    const auto streams = child.loan->streams();
    const auto copy = [&](int stream) {
        return core::Descriptor(core::checked(fcntl(streams.at(stream), F_DUPFD_CLOEXEC, 0), "dup"));
    };
    child.editor =
        std::make_unique<Editor>(loop_, copy(STDIN_FILENO), copy(STDOUT_FILENO),
                                 [this, &child](const Request& request) { on_arrival_(*child.editor, request); });
    child.editor->continue_after(2);  // The responses to `initialize` and `attach`.
    child.adapter = std::make_unique<Adapter>(parent_, *child.editor, process);
    child.editor->send_event("initialized");
}

void ChildSessions::for_each(const std::function<void(Editor&, Adapter&)>& serve) {
    for (auto& [key, child] : children_) {
        if (!child.editor && !child.loan->streams().empty()) connect(key.second, child);
        if (!child.editor) continue;
        if (child.is_over) child.adapter->forget_process();
        if (child.adapter->is_configured() && child.untold_stop)
            child.adapter->show_stop(*std::exchange(child.untold_stop, std::nullopt));
        serve(*child.editor, *child.adapter);
        if (child.editor->is_gone()) child.adapter->end();
    }
    // The editor still says goodbye to one that has ended.
    std::erase_if(children_, [](const auto& entry) {
        const Child& child = entry.second;
        return child.editor && (child.editor->is_gone() || child.adapter->has_disconnected());
    });
}

void ChildSessions::end_all() {
    for (auto& entry : children_) {
        if (entry.second.adapter) entry.second.adapter->forget_process();
    }
    children_.clear();
}

}  // namespace pycudadbg::vscode::dap
