#include "cli/background/workers.hpp"

namespace pycudadbg::cli {
namespace {

class WatchWorker : public Switchboard::Worker {
public:
    explicit WatchWorker(Switchboard& board) : board_(board) {}

    [[nodiscard]] Switchboard::Effect effect_of(const std::string& /*client*/,
                                                std::string_view command) const override {
        return gdb::Console::effect_of(command);
    }

    void execute(const Order& order, std::string_view command) override {
        if (effect_of(order.client, command) == Switchboard::Effect::waits) return;
        board_.tell(gdb::not_possible("this job only watches its program, so it takes only `wait` and `quit`",
                                      "`stacks PID` shows where the program is, and `run` can stop it")
                        .finding());
    }

private:
    Switchboard& board_;
};

}  // namespace

std::optional<core::ExitStatus> serve_watching(
    Switchboard& board, core::WrapperOptions options,
    const std::function<core::ExitStatus(const core::WrapperOptions&)>& watch) {
    WatchWorker worker(board);
    board.prepare(options.launch);
    options.own_process_group = true;
    options.loop = board.loop();
    options.goes_on = [&](core::ProcessId program) {
        board.set_state(false, program);
        board.hurry_calls_that_have_a_report();
        while (!board.is_asked_to_end() && board.serve_next(worker)) {
        }
        return !board.is_asked_to_end();
    };
    const core::ExitStatus status = watch(options);
    return board.is_asked_to_end() ? std::nullopt : std::optional(status);
}

}  // namespace pycudadbg::cli
