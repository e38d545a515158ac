#include "cli/background/switchboard.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/background/parts.hpp"
#include "core/process/sockets.hpp"
#include "core/util/at_exit.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_calls = 64;
// So that a short time limit does not cut off a command that needs no waiting.
constexpr auto least_time_for_commands = 1s;
constexpr auto time_to_end_after_report = 3s;
constexpr auto time_for_last_answers = 5s;

auto age_of(const Call& call) { return std::chrono::steady_clock::now() - call.arrival; }

}  // namespace

Switchboard::Switchboard(JobFolder folder, core::Descriptor listener, JobSummary job,
                         std::chrono::milliseconds idle_limit)
    : folder_(std::move(folder)),
      job_(std::move(job)),
      idle_limit_(idle_limit),
      listener_(std::move(listener)),
      accepting_(loop_->on_readable(listener_.get(), [this] { accept_call(); })),
      output_(*loop_, [this](std::string_view stream, std::string text) {
          clients_.tell_all({.kind = Part::Kind::output, .text = std::move(text), .stream = std::string(stream)});
      }) {
    folder_.write({.job = job_});
}

void Switchboard::take_first_call(core::Descriptor socket, Order order) {
    Call& call = add_call(std::move(socket), false);
    call.starts_job = true;
    call.awaits_stop = true;
    open(calls_.back(), std::move(order));
}

void Switchboard::prepare(core::LaunchOptions& launch) {
    output_.give_to(launch);
    launch.is_build_cancelled = [this] {
        loop_->run_until([] { return false; }, 1ms);
        return is_asked_to_end_ || std::exchange(is_build_cancelled_, false);
    };
}

void Switchboard::set_state(bool is_stopped, std::optional<core::ProcessId> program) {
    has_begun_ = true;
    const auto now =
        std::pair(is_stopped ? JobSummary::State::stopped : JobSummary::State::running, program.value_or(job_.server));
    if (now == std::pair(job_.state, job_.program)) return;
    std::tie(job_.state, job_.program) = now;
    folder_.write({.job = job_});
    watch_for_idleness();
}

void Switchboard::tell(const gdb::Event& event) {
    if (std::holds_alternative<gdb::Resuming>(event)) return clients_.outdate_stop();
    const auto* finding = std::get_if<core::Finding>(&event);
    if (finding != nullptr && finding->status == core::Finding::Status::error) {
        const auto calls =
            turn_ && turn_->call ? std::vector{turn_->call} : clients_.open_calls(turn_ ? turn_->client : "");
        for (const CallPointer& call : calls) {
            call->has_failed = true;
            call->had_bad_arguments = finding->reason == "command.bad-arguments";
        }
    }
    if (const Part part = part_for(event); !part.text.empty() || !part.records.empty()) tell(part);
}

void Switchboard::tell(const Part& part) {
    if (!turn_ || turn_->client.empty()) return tell_all(part);
    output_.flush();
    turn_->call && turn_->call->is_open ? turn_->call->news.add(part) : clients_.tell(turn_->client, part);
}

void Switchboard::tell_all(const Part& part) {
    output_.flush();
    clients_.tell_all(part);
}

void Switchboard::accept_call() {
    auto peer = core::accept_any(listener_);
    if (!peer) return;
    calls_.remove_if([](const CallPointer& call) { return !call->has_work() && call->connection->is_over(); });
    ClientConnection& connection = *add_call(std::move(peer->connection), true).connection;
    if (!peer->is_own_user) return connection.refuse(bad_order("is from another user than the job's"));
    if (calls_.size() <= most_calls) return;
    connection.refuse(core::RequestError(core::error(
        "job.busy", fmt::format("the job has {} other requests waiting", most_calls), "try again when they are done")));
}

Call& Switchboard::add_call(core::Descriptor socket, bool has_order_to_come) {
    Call& call = *calls_.emplace_back(std::make_shared<Call>());
    ClientConnection::Listeners listeners{.on_order = nullptr, .on_gone = [this, &call] { abandon(call); }};
    if (has_order_to_come)
        listeners.on_order = [this, place = std::prev(calls_.end())](Order order) { open(*place, std::move(order)); };
    call.connection.emplace(*loop_, std::move(socket), std::move(listeners));
    return call;
}

void Switchboard::open(const CallPointer& call, Order order) {
    call->order = std::move(order);
    call->arrival = std::chrono::steady_clock::now();
    call->timer = loop_->every(std::max(call->order.timeout, 1ms), [this, &waiting = *call] {
        if (age_of(waiting) >= least_time_for_commands) time_out(waiting);
    });
    clients_.open(call);
    watch_for_idleness();
    if (call->starts_job || call->order.commands.empty()) return;
    // What is under way may never end, so these cannot wait for their turn.
    const Effect effect = gdb::Console::effect_of(call->order.commands.front());
    if (effect == Effect::ends) ask_to_end();
    if (effect == Effect::interrupts) cancel_turn(false);
}

void Switchboard::abandon(Call& call) {
    call.timer.reset();
    call.order.commands.clear();
    const auto news = clients_.close(call);
    if (clients_.open_calls(call.order.client).empty()) {
        for (const Part& part : news) clients_.tell(call.order.client, part);
    }
    if (turn_ && turn_->call.get() == &call) cancel_turn(false);
    if (call.starts_job) ask_to_end();
    watch_for_idleness();
}

void Switchboard::ask_to_end() {
    is_asked_to_end_ = true;
    cancel_turn(true);
}

void Switchboard::cancel_turn(bool is_urgent) {
    is_build_cancelled_ = true;
    if (turn_) turn_->worker->cancel(is_urgent);
}

void Switchboard::give_turn(Worker& worker, const std::string& client, const std::function<void()>& work) {
    give_turn({&worker, client}, work);
}

void Switchboard::give_turn(Turn turn, const std::function<void()>& work) {
    turn_ = std::move(turn);
    is_build_cancelled_ = false;
    const core::AtExit end_turn([this] { turn_.reset(); });
    work();
}

bool Switchboard::serve_next(Worker& worker) {
    for (const CallPointer& each : calls_) {
        if (!each->has_work()) continue;
        const CallPointer call = each;  // The list can change while it is served.
        if (call->awaits_stop && job_.state != JobSummary::State::stopped) {
            if (call->is_open && age_of(*call) >= call->order.timeout) time_out(*call);
            continue;
        }
        call->awaits_stop = false;
        call->order.commands.empty() ? answer(*call) : serve_command(worker, call);
        return true;
    }
    return false;
}

void Switchboard::serve_command(Worker& worker, const CallPointer& call) {
    auto& commands = call->order.commands;
    const Effect effect = worker.effect_of(call->order.client, commands.front());
    // After a breakpoint that could not be set, `continue` would run the program to its end.
    if (call->has_failed && (effect == Effect::moves || effect == Effect::ends)) return give_up_on(*call);
    const std::string command = std::move(commands.front());
    commands.pop_front();
    const bool was_stopped = job_.state == JobSummary::State::stopped;
    const bool had_failed = std::exchange(call->has_failed, false);
    give_turn({&worker, call->order.client, call, command}, [&] {
        tell(command_part(command));
        if (effect == Effect::ends) return ask_to_end();
        worker.execute(call->order, command);
        if (commands.empty()) worker.end_order(call->order.client);
        const bool looks_for_stop = effect == Effect::waits || effect == Effect::interrupts;
        if (looks_for_stop && was_stopped && !call->has_failed && !call->has_heard_stop)
            worker.show_stop_again(call->order.client);
    });
    call->awaits_stop = was_stopped || (effect != Effect::looks && !call->has_failed);
    call->has_failed = call->has_failed || had_failed;
    if (!std::exchange(call->had_bad_arguments, false) || commands.empty() || core::contains(command, " ")) return;
    call->news.add(part_for(core::Message{"Each argument is one command, so quote one that has spaces: 'print n'\n"}));
    give_up_on(*call);
}

// A script that ends with `quit` must not leave its job behind. A `q` may be only an expression that lost its quotes.
void Switchboard::give_up_on(Call& call) {
    if (call.order.commands.back() == "quit") ask_to_end();
    drop_commands(call, "a command failed");
}

void Switchboard::hurry_calls_that_have_a_report() {
    for (const CallPointer& call : clients_.open_calls()) {
        const auto soon = std::chrono::ceil<std::chrono::milliseconds>(age_of(*call)) + time_to_end_after_report;
        if (call->has_heard_stop) call->order.timeout = std::min(call->order.timeout, soon);
    }
}

// The -x commands are for the first stop, whenever that comes.
void Switchboard::time_out(Call& call) {
    output_.flush();
    call.news.add(running_part(job_, describe_delay()));
    if (!call.starts_job) drop_commands(call, "the time ran out");
    answer(call);
}

std::string Switchboard::describe_delay() const {
    if (!has_begun_) return "The job is still starting. `wait` waits for its first stop.";
    if (!turn_) return "The program is still running. `wait` waits for its next stop or its end." + delay_hint_();
    const std::string work = turn_->command.empty() ? "showing a stop" : fmt::format("`{}`", turn_->command);
    if (is_asked_to_end_) return fmt::format("The job will end when it is done with {}.", work);
    return fmt::format("The job is still busy with {}. `wait` waits for that, and `interrupt` cancels it.", work);
}

void Switchboard::drop_commands(Call& call, std::string_view why) {
    auto commands = std::exchange(call.order.commands, {});
    // These have what they wanted.
    std::erase_if(commands, [this](const std::string& command) {
        const Effect effect = gdb::Console::effect_of(command);
        const bool is_over = is_asked_to_end_ || job_.state == JobSummary::State::ended;
        return effect == Effect::waits || (is_over && (effect == Effect::ends || effect == Effect::interrupts));
    });
    if (commands.empty()) return;
    const Part part = never_ran_part(commands, why);
    call.is_open ? call.news.add(part) : clients_.tell(call.order.client, part);
}

void Switchboard::answer(Call& call, core::ExitStatus status) {
    output_.flush();
    call.timer.reset();
    const Answer whole{job_, clients_.close(call), call.has_failed, status};
    if (!call.connection->send(whole)) {
        for (const Part& part : whole.parts) call.news.add(part);
        abandon(call);
    }
    watch_for_idleness();
}

void Switchboard::watch_for_idleness() {
    idling_.reset();
    if (job_.state != JobSummary::State::stopped || !clients_.open_calls().empty()) return;
    idling_ = loop_->every(idle_limit_, [this] {
        idling_.reset();
        tell_all(part_for(core::warning(
            "job.idle", fmt::format("the program was stopped, and nobody asked for {}", describe_duration(idle_limit_)),
            "start the job with a longer --idle-timeout")));
        ask_to_end();
    });
}

void Switchboard::finish(std::optional<core::ExitStatus> program, core::ExitStatus status, bool has_failed) {
    accepting_.reset();
    job_.state = JobSummary::State::ended;
    for (const CallPointer& call : calls_) drop_commands(*call, "the job ended");
    tell_all(ended_part(job_, program));

    const auto calls = clients_.open_calls();
    if (calls.empty()) return folder_.write({job_, clients_.take_unheard(), has_failed, status});
    folder_.remove();  // Before anyone hears, so that the name is free by then.
    for (const CallPointer& call : calls) {
        call->has_failed = call->has_failed || has_failed;
        answer(*call, status);
    }
    const auto is_sending = [](const CallPointer& call) { return call->connection->is_sending(); };
    loop_->run_until([&] { return std::ranges::none_of(calls_, is_sending); }, time_for_last_answers);
}

}  // namespace pycudadbg::cli
