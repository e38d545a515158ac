#pragma once

#include <deque>
#include <optional>
#include <string>

#include "cli/prompt/line_editor.hpp"
#include "core/process/signals.hpp"
#include "gdb/api/console.hpp"

namespace pycudadbg::cli {

// Takes a job to its end, with the -x commands and then the prompt, if there is one.
class Repl {
public:
    Repl(core::EventLoop& loop, gdb::Job& job, gdb::Listener show, const std::vector<std::string>& script,
         bool has_prompt);

    void run();

    [[nodiscard]] const std::deque<std::string>& unused_commands() const { return script_; }

private:
    void act_on_stop();
    void prompt();
    void on_signal(core::Signals::Signal signal);

    core::EventLoop& loop_;
    gdb::Job& job_;
    gdb::Listener show_;
    gdb::Console console_;
    std::deque<std::string> script_;
    std::optional<LineEditor> editor_;
    core::Signals signals_;

    std::string repetition_;
    std::optional<int> ending_signal_;
    bool is_editing_ = false;
    bool is_line_cancelled_ = false;
    bool is_suspend_due_ = false;
};

}  // namespace pycudadbg::cli
