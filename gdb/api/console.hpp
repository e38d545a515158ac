// gdb/console has the code.
#pragma once

#include <deque>
#include <map>

#include "gdb/api/focus.hpp"

namespace pycudadbg::gdb {

// What the commands keep from one line to the next.
struct ConsoleState {
    // Where `list` goes on from.
    struct ListPosition {
        core::Path file;
        int next_line = 0;
    };
    struct Display {
        std::string format;
        std::string expression;
        core::Language language{};  // It is shown only in frames of that.
    };
    struct Line {
        std::string text;
        std::vector<core::Path> files{};  // That it came from, the outermost first.
    };

    ListPosition listing;
    std::map<int, Display> displays;
    int last_display = 0;
    std::map<int, std::vector<std::string>> commands;  // By breakpoint.
    std::optional<int> commands_being_typed;           // Whose they are.
    std::deque<std::string> commands_due;              // At this stop.
    std::deque<Line> sourced_lines;
    std::vector<core::Path> files_being_read;
    int last_stop = 0;
    core::Path folder;  // Of the files that commands name, unless it is ours.
};

// The command language of the prompt and of the editor's Debug Console. It turns lines into requests.
class Console {
public:
    // `process` is as for its Focus.
    explicit Console(Job& job, std::optional<ProcessNumber> process = std::nullopt) : job_(job), focus_(job, process) {}

    Focus& focus() { return focus_; }
    // Most commands need its process to be stopped. One that fails shows its finding; only the job's failure is thrown.
    void execute(std::string_view line, const Listener& show);
    // Does the next thing that needs no typing: a new stop's displays, its breakpoint's commands, or a line of a file
    // that is being read. False if there is none. Its process must be stopped.
    bool advance(const Listener& show);
    void take_files_from(core::Path folder) { state_.folder = std::move(folder); }
    // For after Ctrl-C.
    void drop_pending_lines();
    // Has the user's start-up file read, if they have one.
    void source_start_up_file();
    [[nodiscard]] bool is_in_block() const { return state_.commands_being_typed.has_value(); }

    // Whole lines that `line` could become, as a command or as a Python expression.
    std::vector<std::string> complete(std::string_view line);
    std::vector<std::string> complete_python(std::string_view line);

    // What a command may do to the program.
    enum class Effect { looks, moves, interrupts, waits, ends };
    static Effect effect_of(std::string_view line);

    // What an empty line after this one means: the same again, or nothing.
    static std::string repetition(std::string_view line);
    // Whether it starts with the whole name of one of our commands, and does not read as an expression.
    static bool is_spelled_out(std::string_view line);

private:
    Job& job_;
    Focus focus_;
    ConsoleState state_;
};

}  // namespace pycudadbg::gdb
