// gdb/console has the code.
#pragma once

#include "gdb/api/focus.hpp"

namespace pycudadbg::gdb {

// Where `list` goes on from.
struct ListPosition {
    core::Path file;
    int next_line = 0;
};

// The command language of the prompt and of the editor's Debug Console. It turns lines into requests.
class Console {
public:
    // `process` is as for its Focus.
    explicit Console(Job& job, std::optional<ProcessNumber> process = std::nullopt) : job_(job), focus_(job, process) {}

    Focus& focus() { return focus_; }
    // Its process must be stopped. A command that fails shows its finding; only the job's failure is thrown.
    void execute(std::string_view line, const Listener& show);
    // Whole lines that `line` could become.
    std::vector<std::string> complete(std::string_view line);

    // What an empty line after this one means: the same again, or nothing.
    static std::string repetition(std::string_view line);
    // Whether it starts with the whole name of one of our commands, and does not read as an expression.
    static bool is_spelled_out(std::string_view line);

private:
    Job& job_;
    Focus focus_;
    ListPosition listing_;
};

}  // namespace pycudadbg::gdb
