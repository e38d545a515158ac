// The numbers by which the editor knows threads, frames and values.
#pragma once

#include <deque>

#include "gdb/api/focus.hpp"

namespace pycudadbg::vscode::dap {

// A host thread has the system's id, which needs no debugger to tell. The GPU thread in focus has one above any of
// those.
enum class ThreadId : int { gpu = 1 << 23 };

ThreadId thread_in(const gdb::View& view);

gdb::ThreadId thread_named(ThreadId thread, gdb::Focus& focus);

// A scope's variables, or else the parts of a value.
struct Container {
    gdb::FrameId frame;
    std::optional<gdb::request::ListVariables::Scope> scope;
    gdb::Value value{};
    std::vector<gdb::Value> shown{};  // Those of its parts that the editor has been given, and may set.
};

// They hold for one stop. A number is never used again, so one from an earlier stop is refused.
template <class T>
class Handles {
public:
    int add(T item) {
        items_.push_back(std::move(item));
        return first_ + static_cast<int>(items_.size()) - 1;
    }

    T& at(int handle) {
        if (handle < first_ || handle - first_ >= std::ssize(items_))
            throw gdb::refusal("that frame or value is no longer there");
        return items_[static_cast<std::size_t>(handle - first_)];
    }

    void clear() { first_ += static_cast<int>(std::exchange(items_, {}).size()); }

private:
    std::deque<T> items_;
    int first_ = 1;
};

// Source that is in no file. The editor keeps what it is given, so one text always has one number.
class SourceTexts {
public:
    int number_of(const std::vector<std::string>& lines);
    // Throws core::RequestError if there is none.
    [[nodiscard]] const std::string& text_of(int number) const;

private:
    std::vector<std::string> texts_;
};

}  // namespace pycudadbg::vscode::dap
