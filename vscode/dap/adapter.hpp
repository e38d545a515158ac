#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "gdb/api/console.hpp"
#include "vscode/dap/attributes.hpp"
#include "vscode/dap/breakpoint_list.hpp"
#include "vscode/dap/handles.hpp"
#include "vscode/dap/program_streams.hpp"

namespace pycudadbg::vscode::dap {

// An event as the prompt would show it.
using Renderer = std::function<std::string(const gdb::Event&)>;

// What the editor has said that it can do.
struct Abilities {
    bool progress = false;
    bool terminals = false;
    bool child_sessions = false;
    int first_column = 1;
};

// The job that the editor has asked for, whose events it passes on.
class Adapter {
public:
    Adapter(core::EventLoop& loop, DapConnection& editor, Renderer render)
        : loop_(loop), editor_(editor), render_(std::move(render)), breakpoints_(editor) {}

    // For a child session, which shows one process of the parent's job.
    Adapter(Adapter& parent, DapConnection& editor, gdb::ProcessNumber process);

    // `divert` is offered each event first, and says whether it has taken it.
    void share_events_with(std::function<bool(const gdb::Event&)> divert) { divert_ = std::move(divert); }
    void on_event(const gdb::Event& event);
    void show_stop(const gdb::StopCause& cause);

    void forget_process();

    // Resumes one of the job's processes, if it is stopped.
    void let_go(gdb::ProcessNumber process) const;

    [[nodiscard]] bool is_child() const { return parent_ != nullptr; }
    [[nodiscard]] bool is_configured() const { return is_configured_; }
    void disconnect() { has_disconnected_ = true; }
    [[nodiscard]] bool has_disconnected() const { return has_disconnected_; }

    void initialize(const Abilities& abilities);
    [[nodiscard]] const std::optional<Abilities>& abilities() const { return abilities_; }

    // The program starts once both of these have been called, in either order.
    void prepare(Attributes attributes);
    void finish_configuration() { is_configured_ = true; }

    void restart(std::optional<Attributes> attributes);
    void end();
    void fail(const core::Error& failure);

    // Handles what has happened, and does not wait for more.
    void advance();
    void do_consoles_work();

    // Null unless there is one that has not ended.
    [[nodiscard]] gdb::Job* job() const { return is_child() ? (has_ended_ ? nullptr : parent_->job()) : job_.get(); }
    [[nodiscard]] bool is_attached() const {
        return attributes_ && std::holds_alternative<core::ProcessId>(attributes_->job.program);
    }

    [[nodiscard]] bool folds_glue() const { return attributes_ && attributes_->folds_glue; }

    [[nodiscard]] gdb::ProcessNumber process() const { return process_.value_or(job()->process_in_view()); }
    [[nodiscard]] bool is_stopped() const { return job() != nullptr && job()->stop_of(process()); }

    // These throw core::RequestError unless its process is stopped.
    void require_stop() const;
    gdb::Console& console();
    template <class Request>
    typename Request::Result ask(const Request& request) const {
        require_stop();
        return job()->ask(request);
    }

    // Runs a command of the prompt's, and gives what that would show.
    std::string execute(std::string_view line);

    // The protocol cannot move the editor's selection without a stop. So the console stays where `thread` or `up` has
    // taken it, until the editor selects another frame.
    void follow_selection(const gdb::FrameId& selected);

    // After a move to another process or GPU thread, which changes what the editor's threads are.
    void show_focus_again();

    BreakpointList& breakpoints() { return is_child() ? parent_->breakpoints_ : breakpoints_; }
    Handles<gdb::FrameId>& frames() { return frames_; }
    SourceTexts& sources() { return sources_; }
    Handles<Container>& containers() { return containers_; }

    // The last stop's, if that was for an exception or a fault.
    [[nodiscard]] const Json& exception() const { return exception_; }

private:
    void prepare_run(const std::function<void(gdb::JobOptions)>& use);
    void create_job();
    void on_stop(const gdb::Stopped& stopped);
    void on_resuming();
    void leave_stop();
    void announce_stop(const gdb::View& view, Json body);
    void show_progress(std::string_view text);
    void drop_job();

    core::EventLoop& loop_;
    DapConnection& editor_;
    Renderer render_;
    Adapter* parent_ = nullptr;
    std::optional<gdb::ProcessNumber> process_;
    std::function<bool(const gdb::Event&)> divert_;
    std::optional<Abilities> abilities_;
    std::optional<Attributes> attributes_;
    BreakpointList breakpoints_;
    std::unique_ptr<ProgramStreams> streams_;
    std::unique_ptr<gdb::Job> job_;
    std::optional<gdb::Console> console_;
    Handles<gdb::FrameId> frames_;
    Handles<Container> containers_;
    SourceTexts sources_;
    Json exception_;
    std::optional<ThreadId> stopped_thread_;

    std::optional<gdb::FrameId> selected_;  // By the editor, when it last used the console.
    bool is_configured_ = false;
    bool has_started_ = false;
    bool has_ended_ = false;  // Of a child.
    bool has_disconnected_ = false;
    bool is_preparing_ = false;
    bool is_showing_progress_ = false;
};

}  // namespace pycudadbg::vscode::dap
