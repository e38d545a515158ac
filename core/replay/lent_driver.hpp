// The CUDA driver of a program that waits at its chosen launch. See runtime/shared/chosen_launch.hpp.
#pragma once

#include <chrono>
#include <initializer_list>

#include "core/cuda/call_log_reader.hpp"

namespace pycudadbg::core {

// The launch cannot be replayed, or cannot be saved. `cause` completes "the launch was not captured: ...".
FatalError not_captured(std::string_view cause, std::string remedy);

// Its calls run the event loop until they are answered, and fail with a finding if the program has ended.
class LentDriver {
public:
    using Handle = std::uint64_t;
    using Arguments = std::initializer_list<std::uint64_t>;

    // The program goes on when this goes.
    LentDriver(RuntimeReport report, call_log::Choosing& shared, EventLoop& loop);

    [[nodiscard]] const call_log::ChosenLaunch& chosen() const { return chosen_; }

    // Arguments for what a call is to write, and for a text that it is to read.
    [[nodiscard]] std::uint64_t out(std::uint64_t offset = 0) const { return chosen_.buffer + offset; }
    [[nodiscard]] std::uint64_t text(std::string_view text) const;
    [[nodiscard]] std::span<char> buffer() const { return shared_.buffer; }

    // Gives the driver's result.
    int try_call(std::string_view symbol, Arguments arguments);
    // These two fail with a finding if the driver does.
    void call(std::string_view symbol, Arguments arguments);
    template <class T>
    T ask(std::string_view symbol, Arguments arguments) {
        clear_out();
        call(symbol, arguments);
        return written<T>();
    }
    // What the call has written at out().
    template <class T>
    std::optional<T> try_ask(std::string_view symbol, Arguments arguments) {
        clear_out();
        return try_call(symbol, arguments) == 0 ? std::optional(written<T>()) : std::nullopt;
    }

    // Asks until the answer is not "not ready", or the time is up.
    int poll(std::string_view query, Handle handle, std::chrono::seconds limit);

    int make_launch();
    void drop_launch(int result);
    void hold_other_threads(bool is_wanted) { shared_.holds_work = is_wanted; }

private:
    template <class T>
    [[nodiscard]] T written() const {
        return first_of<T>({shared_.buffer.data(), sizeof(T)});
    }
    void clear_out() const;
    int send_order(const call_log::DriverOrder& order);

    Descriptor connection_;
    call_log::Choosing& shared_;
    call_log::ChosenLaunch chosen_;
    EventLoop& loop_;
    bool has_answer_ = false;
    EventLoop::Watch listening_;
};

}  // namespace pycudadbg::core
