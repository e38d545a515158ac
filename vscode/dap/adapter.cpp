#include "vscode/dap/adapter.hpp"

#include <fmt/core.h>

#include <csignal>

#include "core/cuda/blame_text.hpp"
#include "core/numbers/bad_number.hpp"
#include "core/util/at_exit.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::vscode::dap {
namespace {

using gdb::StopReason;

constexpr const char* progress_id = "build";

const char* reason_name(StopReason reason) {
    switch (reason) {
        case StopReason::entry: return "entry";
        case StopReason::breakpoint: return "breakpoint";
        case StopReason::step: return "step";
        case StopReason::interrupt: return "pause";
        default: return "exception";
    }
}

Json exception_in(const gdb::StopCause& stop) {
    if (reason_name(stop.reason) != std::string_view("exception")) return nullptr;
    const std::size_t colon = stop.signal.empty() ? stop.detail.find(": ") : std::string::npos;
    return {{"exceptionId", stop.signal.empty() ? stop.detail.substr(0, colon) : stop.signal},
            {"description", colon == std::string::npos ? stop.detail : stop.detail.substr(colon + 2)},
            {"breakMode", "always"}};
}

core::RequestError out_of_order(std::string why) {
    return core::RequestError(core::error("dap.out-of-order", std::move(why), ""));
}

}  // namespace

Adapter::Adapter(Adapter& parent, DapConnection& editor, gdb::ProcessNumber process)
    : loop_(parent.loop_),
      editor_(editor),
      render_(parent.render_),
      parent_(&parent),
      process_(process),
      abilities_(parent.abilities_),
      attributes_(parent.attributes_),
      breakpoints_(editor) {}

void Adapter::show_stop(const gdb::StopCause& cause) {
    if (is_stopped()) on_stop({ask(gdb::request::ReadStack{console().focus().frame()}), cause});
}

void Adapter::initialize(const Abilities& abilities) {
    if (abilities_) throw out_of_order("the adapter is already initialised");
    abilities_ = abilities;
}

void Adapter::prepare(Attributes attributes) {
    if (attributes_) throw out_of_order("a program has already been launched or attached to");
    if (!abilities_->terminals) attributes.terminal.clear();
    attributes_ = std::move(attributes);
    try {
        create_job();
    } catch (const core::Error&) {
        attributes_.reset();
        streams_.reset();
        throw;
    }
}

void Adapter::restart(std::optional<Attributes> attributes) {
    if (!attributes_) throw out_of_order("there is nothing to restart");
    if (is_child()) throw gdb::refusal("one process cannot be restarted", "restart the session that started it");
    if (attributes) attributes_->job = std::move(attributes->job);
    if (job_ && has_started_ && job_->can_restart_with(attributes_->job)) {
        return prepare_run([this](gdb::JobOptions options) { job_->ask(gdb::request::Restart{std::move(options)}); });
    }
    drop_job();
    try {
        create_job();
    } catch (const core::Error& failure) {
        fail(failure);
        throw;
    }
}

void Adapter::prepare_run(const std::function<void(gdb::JobOptions)>& use) {
    gdb::JobOptions options = attributes_->job;
    options.following.shows_one_stop = !abilities_->child_sessions;
    if (auto* launch = std::get_if<core::LaunchOptions>(&options.program)) {
        core::require_folder(launch->folder, "\"cwd\"");
        const auto pass_on = [this](int signal) {
            if (job_) killpg(core::number(job_->process_group()), signal);
        };
        if (!streams_)
            streams_ = std::make_unique<ProgramStreams>(loop_, editor_, attributes_->terminal, launch->folder, pass_on);
        streams_->give_to(*launch);
    }
    is_preparing_ = true;
    const core::AtExit done([this] {
        is_preparing_ = false;
        if (std::exchange(is_showing_progress_, false))
            editor_.send_event("progressEnd", {{"progressId", progress_id}});
    });
    use(std::move(options));
}

void Adapter::create_job() {
    prepare_run([this](gdb::JobOptions options) {
        job_ =
            std::make_unique<gdb::Job>(loop_, std::move(options), [this](const gdb::Event& event) { on_event(event); });
    });
    has_started_ = false;
    if (!attributes_->ignores_breakpoints) return breakpoints_.serve(job_.get());
    job_->ask(gdb::request::DropBreakpoints{});
}

void Adapter::advance() {
    if (!job_ || !is_configured_) return;
    if (!std::exchange(has_started_, true)) job_->start();
    const bool has_ended = job_->advance() == gdb::Job::State::ended;
    breakpoints_.report_changes();
    if (has_ended) end();
}

// Displays, a breakpoint's commands, and the lines of a file.
void Adapter::do_consoles_work() {
    const auto show = [this](const gdb::Event& event) { editor_.write_to_console(render_(event)); };
    while (console_ && is_stopped() && console_->advance(show)) {
    }
}

void Adapter::forget_process() {
    if (!std::exchange(has_ended_, true)) editor_.send_event("terminated");
}

void Adapter::let_go(gdb::ProcessNumber process) const {
    if (job()->stop_of(process)) job()->ask(gdb::request::Continue{process});
}

void Adapter::end() {
    if (job() == nullptr) return;
    if (is_child()) {
        let_go(*process_);  // It is the program's, and goes on.
        return forget_process();
    }
    drop_job();
    streams_.reset();
    editor_.send_event("terminated");
}

void Adapter::fail(const core::Error& failure) {
    for (const core::Finding& finding : failure.findings())
        editor_.write_to_console(spell_out(finding) + '\n', "important");
    drop_job();
    editor_.send_event("terminated");
}

void Adapter::drop_job() {
    if (divert_) divert_(gdb::Exited{});
    breakpoints_.serve(nullptr);
    console_.reset();
    std::exchange(job_, nullptr).reset();  // Its end runs the event loop.
    if (streams_) streams_->flush();
    on_resuming();
}

void Adapter::require_stop() const {
    if (!is_stopped()) throw core::RequestError(core::error("dap.not-stopped", "the program is not stopped", ""));
}

gdb::Console& Adapter::console() {
    require_stop();
    return console_ ? *console_ : console_.emplace(*job(), process_);
}

std::string Adapter::execute(std::string_view line) {
    const auto place = [this] { return std::pair(process(), console().focus().gpu_thread()); };
    const auto before = place();
    std::string shown;
    const auto show = [&](const gdb::Event& event) {
        if (const auto* finding = std::get_if<core::Finding>(&event)) throw core::RequestError(*finding);
        shown += render_(event);
    };
    do_consoles_work();
    for (const std::string_view each : core::split(line, '\n')) console().execute(each, show);
    do_consoles_work();
    if (is_stopped() && before != place()) show_focus_again();
    return shown;
}

void Adapter::follow_selection(const gdb::FrameId& selected) {
    if (std::exchange(selected_, selected) != selected) console().focus().move_to(selected);
}

void Adapter::show_focus_again() {
    announce_stop(ask(gdb::request::ReadStack{console().focus().frame()}),
                  {{"reason", "goto"}, {"description", "Paused"}});
}

void Adapter::on_event(const gdb::Event& event) {
    if (divert_ && divert_(event)) return;
    if (const auto* stopped = std::get_if<gdb::Stopped>(&event)) return on_stop(*stopped);
    if (std::holds_alternative<gdb::Resuming>(event)) return on_resuming();
    if (streams_) streams_->flush();
    if (const auto* exited = std::get_if<gdb::Exited>(&event)) {
        if (!exited->was_quit) editor_.send_event("exited", {{"exitCode", exited->status.code}});
        return;
    }
    const std::string text = render_(event);
    if (is_preparing_ && std::holds_alternative<gdb::Message>(event)) show_progress(core::trim(text));
    editor_.write_to_console(text);
}

void Adapter::on_stop(const gdb::Stopped& stopped) {
    if (streams_) streams_->flush();
    breakpoints().report_changes();
    exception_ = exception_in(stopped.cause);
    Json body = {{"reason", reason_name(stopped.cause.reason)}};
    if (stopped.cause.breakpoint) body["hitBreakpointIds"] = breakpoints().ids_of(*stopped.cause.breakpoint);
    if (const std::string process = describe(stopped.view.process, stopped.view.pid); !is_child() && !process.empty())
        body["description"] = "Paused in " + process;
    if (!stopped.cause.detail.empty()) body["text"] = stopped.cause.detail;
    if (exception_.is_null() && !stopped.cause.detail.empty())
        editor_.write_to_console(fmt::format("({})\n", core::printable(stopped.cause.detail)));
    if (const auto& blame = stopped.cause.blame) {
        const core::TextStyle style{.folder = job()->folder()};
        const std::string verdict = core::describe_access(*blame, style) + core::describe_launch(blame->launch, style);
        if (!verdict.empty())
            exception_["description"] = fmt::format("{}\n{}", stopped.cause.detail, core::trim(verdict));
        editor_.write_to_console(verdict + core::describe_arguments(*blame, style));
    }
    if (const auto& bad = stopped.cause.bad_number) {
        const core::TextStyle style{.folder = job()->folder()};
        const std::string verdict =
            core::describe_output(bad->birth) + core::explain_stop(*bad, stopped.view.stack, style);
        exception_["description"] = core::trim(verdict);
        editor_.write_to_console(fmt::format("{}\n{}", core::printable(stopped.cause.detail), verdict));
    }
    announce_stop(stopped.view, std::move(body));
}

void Adapter::announce_stop(const gdb::View& view, Json body) {
    leave_stop();  // Some editors answer a stop upon a stop by resuming the program.
    stopped_thread_ = thread_in(view);
    body.update({{"threadId", *stopped_thread_}, {"allThreadsStopped", true}});
    editor_.send_event("stopped", std::move(body));
    editor_.send_event("gpuFocus",
                       view.gpu ? Json{{"block", view.gpu->block}, {"thread", view.gpu->thread}} : Json::object());
}

void Adapter::on_resuming() {
    exception_ = nullptr;
    leave_stop();
}

void Adapter::leave_stop() {
    frames_.clear();
    containers_.clear();
    selected_.reset();
    if (const auto thread = std::exchange(stopped_thread_, std::nullopt))
        editor_.send_event("continued", {{"threadId", *thread}, {"allThreadsContinued", true}});
}

void Adapter::show_progress(std::string_view text) {
    if (!abilities_->progress) return;
    Json body = {{"progressId", progress_id}, {"message", text}};
    if (!is_showing_progress_) body["title"] = "Debug build";
    editor_.send_event(std::exchange(is_showing_progress_, true) ? "progressUpdate" : "progressStart", std::move(body));
}

}  // namespace pycudadbg::vscode::dap
