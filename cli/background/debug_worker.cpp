#include <fmt/core.h>

#include <csignal>

#include "cli/background/parts.hpp"
#include "cli/background/workers.hpp"
#include "core/util/at_exit.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::cli {
namespace {

class DebugWorker : public Switchboard::Worker {
public:
    DebugWorker(Switchboard& board, gdb::JobOptions options, bool shows_first_stop)
        : board_(board),
          shows_next_stop_(shows_first_stop),
          job_(*board.loop(), std::move(options), [this](const gdb::Event& event) { on_event(event); }) {}

    std::optional<core::ExitStatus> run(const std::vector<std::string>& breakpoints) {
        for (const std::string& text : breakpoints)
            job_.ask(gdb::request::AddBreakpoint{{.location = gdb::parse_location(text, job_.folder())}});
        board_.explain_delays_with([this] { return describe_unbound_breakpoints(); });
        const core::AtExit forget([this] { board_.explain_delays_with([] { return std::string(); }); });
        job_.start();
        for (auto state = job_.advance(); state != gdb::Job::State::ended; state = job_.advance()) {
            const bool is_stopped = state == gdb::Job::State::stopped;
            board_.set_state(is_stopped, job_.program());
            if (board_.is_asked_to_end()) {
                job_.ask(gdb::request::Quit{});
                continue;
            }
            const bool had_work = (is_stopped && attend_to_stop()) || board_.serve_next(*this);
            if (!had_work && !job_.has_news()) board_.loop()->run_once();
        }
        return exit_.was_quit ? std::nullopt : std::optional(exit_.status);
    }

    [[nodiscard]] Switchboard::Effect effect_of(const std::string& client, std::string_view command) const override {
        const auto seat = seats_.find(client);
        const bool is_in_block = seat != seats_.end() && seat->second.console.is_in_block();
        return is_in_block ? Switchboard::Effect::looks : gdb::Console::effect_of(command);
    }

    void execute(const Order& order, std::string_view command) override {
        std::erase_if(seats_, [this](const auto& entry) { return !board_.knows(entry.first); });
        is_interrupting_ = is_interrupting_ || effect_of(order.client, command) == Switchboard::Effect::interrupts;
        Seat& seat = seats_.try_emplace(order.client, job_, stopped_process_).first->second;
        seat.console.take_files_from(order.folder);
        use(seat, [&] { seat.console.execute(command, show_); });
    }

    // It is read afresh, as commands may have changed its variables.
    void show_stop_again(const std::string& client) override {
        const gdb::ProcessNumber process = job_.process_in_view();
        const gdb::FrameId frame = job_.stop_of(process).value().frame;
        seats_.at(client).console.focus().move_to(frame);
        try {
            board_.tell(gdb::Stopped{job_.ask(gdb::request::ReadStack{frame}), causes_.at(process)});
            show_locals();
        } catch (const core::RequestError& refused) {
            board_.tell(refused.finding());
        }
    }

    // Or the next order would be swallowed.
    void end_order(const std::string& client) override {
        gdb::Console& console = seats_.at(client).console;
        if (!console.is_in_block()) return;
        console.execute("end", show_);
        board_.tell(core::Message{"The list has ended with this request. Give all of its lines in one.\n"});
    }

    void cancel(bool is_urgent) override {
        is_interrupting_ = true;
        job_.cancel_request(is_urgent);
    }

private:
    // A client's own view of the job.
    struct Seat {
        Seat(gdb::Job& job, gdb::ProcessNumber in_view) : console(job), process(in_view) {}

        gdb::Console console;
        gdb::ProcessNumber process;
    };

    void on_event(const gdb::Event& event) {
        if (const auto* exited = std::get_if<gdb::Exited>(&event)) {
            exit_ = *exited;
        } else if (const auto* stopped = std::get_if<gdb::Stopped>(&event)) {
            if (std::exchange(shows_next_stop_, true)) board_.tell_all(part_for(event));
            are_locals_due_ = true;
            stopped_process_ = stopped->view.process.number;
            std::erase_if(causes_, [this](const auto& entry) { return !job_.stop_of(entry.first); });
            causes_[stopped_process_] = stopped->cause;
            for (auto& entry : seats_) entry.second.process = stopped_process_;
        } else {
            board_.tell(event);
        }
    }

    [[nodiscard]] std::string describe_unbound_breakpoints() const {
        std::vector<std::string> unbound;
        for (const auto& [number, breakpoint] : job_.breakpoints().all()) {
            if (breakpoint.enabled && breakpoint.command.empty() &&
                breakpoint.binding == gdb::Breakpoint::Binding::none)
                unbound.push_back(describe(breakpoint));
        }
        return unbound.empty() ? "" : fmt::format(" Not bound yet: {}.", core::first_few(unbound));
    }

    // The job has one process in view, and each client may have chosen another.
    void use(Seat& seat, const std::function<void()>& work) {
        if (seat.process != job_.process_in_view() && job_.stop_of(seat.process))
            job_.ask(gdb::request::ViewProcess{seat.process});
        work();
        seat.process = job_.process_in_view();
    }

    // Does the next thing that a stop brings with it. False if there is none.
    bool attend_to_stop() {
        if (std::exchange(are_locals_due_, false)) {
            board_.give_turn(*this, "", [this] { show_locals(); });
            return true;
        }
        for (auto& [client, each] : seats_) {
            Seat& seat = each;
            bool has_worked = false;
            // A breakpoint's commands could let the program go on for ever.
            if (is_interrupting_) seat.console.drop_pending_lines();
            board_.give_turn(*this, client, [&] { use(seat, [&] { has_worked = seat.console.advance(show_); }); });
            if (has_worked) return true;
        }
        is_interrupting_ = false;
        return false;
    }

    void show_locals() {
        using gdb::request::ListVariables;
        const gdb::FrameId frame = job_.stop_of(job_.process_in_view()).value().frame;
        try {
            if (job_.ask(gdb::request::ReadStack{frame}).frame().line > 0)
                board_.tell(locals_part(job_.ask(ListVariables{frame, ListVariables::Scope::locals_as_they_lie})));
        } catch (const core::RequestError& refused) {
            board_.tell(core::Message{fmt::format("No locals: {}\n", refused.what())});
        }
    }

    Switchboard& board_;
    const gdb::Listener show_ = [this](const gdb::Event& event) { board_.tell(event); };
    bool shows_next_stop_;
    bool is_interrupting_ = false;
    bool are_locals_due_ = false;
    std::map<gdb::ProcessNumber, gdb::StopCause> causes_;
    gdb::ProcessNumber stopped_process_{};
    gdb::Exited exit_;
    std::map<std::string, Seat> seats_;
    gdb::Job job_;
};

}  // namespace

std::optional<core::ExitStatus> serve_debugging(Switchboard& board, gdb::JobOptions options,
                                                const std::vector<std::string>& breakpoints, bool shows_first_stop) {
    const core::Signals signals(*board.loop(), {SIGINT, SIGTERM, SIGHUP, SIGQUIT}, [&](core::Signals::Signal signal) {
        board.tell_all(
            part_for(core::Message{fmt::format("The job was sent {}.\n", core::signal_name(signal.number))}));
        board.ask_to_end();
    });
    if (auto* launch = std::get_if<core::LaunchOptions>(&options.program)) board.prepare(*launch);
    return DebugWorker(board, std::move(options), shows_first_stop).run(breakpoints);
}

}  // namespace pycudadbg::cli
