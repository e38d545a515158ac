#pragma once

#include "cli/background/clients.hpp"
#include "cli/background/job_folder.hpp"
#include "core/launch/output_relay.hpp"
#include "gdb/api/console.hpp"

namespace pycudadbg::cli {

// The part of a background job that does not depend on what the job is: it takes calls, gives their commands turns,
// keeps their time, and sees that each client hears what has happened.
class Switchboard {
public:
    using Effect = gdb::Console::Effect;

    // What does the job's work.
    class Worker {
    public:
        virtual ~Worker() = default;
        [[nodiscard]] virtual Effect effect_of(const std::string& client, std::string_view command) const = 0;
        virtual void execute(const Order& order, std::string_view command) = 0;
        // For a `wait` that finds the program stopped already.
        virtual void show_stop_again(const std::string& /*client*/) {}
        // The client's order has no more commands.
        virtual void end_order(const std::string& /*client*/) {}
        // Called from the event loop during a turn. See gdb::Job::cancel_request.
        virtual void cancel(bool /*is_urgent*/) {}
    };

    Switchboard(JobFolder folder, core::Descriptor listener, JobSummary job, std::chrono::milliseconds idle_limit);

    // The call of the command that has started the job. If that goes away unanswered, the job ends.
    void take_first_call(core::Descriptor socket, Order order);

    [[nodiscard]] const std::shared_ptr<core::EventLoop>& loop() const { return loop_; }
    // Takes the program's output, and goes on answering during its builds.
    void prepare(core::LaunchOptions& launch);
    void set_state(bool is_stopped, std::optional<core::ProcessId> program);

    // During a turn these are for its client, and otherwise for all.
    void tell(const gdb::Event& event);
    void tell(const Part& part);
    void tell_all(const Part& part);
    [[nodiscard]] bool knows(const std::string& client) const { return clients_.knows(client); }

    // Gives one command its turn, or answers a call that is done. False if all must wait.
    bool serve_next(Worker& worker);
    // A turn for work that no call has asked for just now. With no client, it is for all.
    void give_turn(Worker& worker, const std::string& client, const std::function<void()>& work);

    // For a program that never stops. After a report it is given a moment to end, as most do.
    void hurry_calls_that_have_a_report();
    // What it gives is added when the time runs out on a running program.
    void explain_delays_with(std::function<std::string()> hint) { delay_hint_ = std::move(hint); }

    // These may be called from the event loop's callbacks.
    void ask_to_end();
    [[nodiscard]] bool is_asked_to_end() const { return is_asked_to_end_; }

    // Answers every call. What nobody is there to hear is left in the job's folder. `program` is how that ended, if it
    // did by itself, and `status` is as in Answer.
    void finish(std::optional<core::ExitStatus> program, core::ExitStatus status, bool has_failed);

private:
    struct Turn {
        Worker* worker = nullptr;
        std::string client;
        CallPointer call{};
        std::string command{};
    };

    void accept_call();
    Call& add_call(core::Descriptor socket, bool has_order_to_come);
    void open(const CallPointer& call, Order order);
    void abandon(Call& call);
    void cancel_turn(bool is_urgent);
    void give_turn(Turn turn, const std::function<void()>& work);
    void serve_command(Worker& worker, const CallPointer& call);
    void give_up_on(Call& call);
    void time_out(Call& call);
    void drop_commands(Call& call, std::string_view why);
    void answer(Call& call, core::ExitStatus status = {});
    void watch_for_idleness();
    [[nodiscard]] std::string describe_delay() const;

    std::shared_ptr<core::EventLoop> loop_ = std::make_shared<core::EventLoop>();
    JobFolder folder_;
    JobSummary job_;
    std::chrono::milliseconds idle_limit_;
    core::Descriptor listener_;
    core::EventLoop::Watch accepting_;
    core::EventLoop::Watch idling_;
    core::OutputRelay output_;
    std::list<CallPointer> calls_;  // In the order of their arrival.
    Clients clients_;
    std::optional<Turn> turn_;
    std::function<std::string()> delay_hint_ = [] { return std::string(); };
    bool has_begun_ = false;
    bool is_asked_to_end_ = false;
    bool is_build_cancelled_ = false;
};

}  // namespace pycudadbg::cli
