#pragma once

#include <cstdio>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/process/event_loop.hpp"
#include "core/util/files.hpp"

struct editline;
struct history;

namespace pycudadbg::cli {

// Reads commands from the terminal with libedit, and runs the event loop while it waits for keys.
class LineEditor {
public:
    // From the line so far to the lines that it could become.
    using Completer = std::function<std::vector<std::string>(std::string_view)>;

    struct Outcome {
        enum class Kind { line, end_of_input, abandoned };
        Kind kind = Kind::line;
        std::string line{};
    };

    LineEditor(core::EventLoop& loop, Completer completer);
    LineEditor(const LineEditor&) = delete;
    LineEditor& operator=(const LineEditor&) = delete;
    ~LineEditor();

    // The line is abandoned as soon as `should_abandon` says so.
    Outcome read(const char* prompt, const std::function<bool()>& should_abandon);

    void on_resize();

private:
    using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

    static LineEditor& owner_of(editline* editor);
    int next_character(wchar_t& character);
    unsigned char complete();
    void remember(const std::string& line);

    core::EventLoop& loop_;
    Completer completer_;
    File screen_;
    File discard_;
    core::Descriptor keys_;
    core::Path history_file_;
    std::unique_ptr<struct history, void (*)(struct history*)> history_;
    std::unique_ptr<editline, void (*)(editline*)> editor_;

    std::function<bool()> should_abandon_;
    const char* prompt_ = "";
    bool was_abandoned_ = false;
    std::exception_ptr failure_;  // It cannot be thrown through libedit.
};

}  // namespace pycudadbg::cli
