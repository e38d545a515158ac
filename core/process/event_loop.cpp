#include "core/process/event_loop.hpp"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>

namespace pycudadbg::core {
namespace {

namespace asio = boost::asio;

struct Readable {
    Readable(asio::io_context& io, int descriptor) : stream(io, descriptor) {}
    Readable(const Readable&) = delete;
    Readable& operator=(const Readable&) = delete;
    ~Readable() { stream.release(); }  // NOLINT(bugprone-exception-escape): release() only deregisters

    template <class Handler>
    void wait(Handler handler) {
        stream.async_wait(asio::posix::stream_descriptor::wait_read, std::move(handler));
    }

    asio::posix::stream_descriptor stream;
    std::function<void()> callback;
};

struct Periodic {
    Periodic(asio::io_context& io, std::chrono::milliseconds interval) : timer(io), period(interval) {}

    template <class Handler>
    void wait(Handler handler) {
        timer.expires_after(period);
        timer.async_wait(std::move(handler));
    }

    asio::steady_timer timer;
    std::chrono::milliseconds period;
    std::function<void()> callback;
};

template <class Source>
void arm(const std::shared_ptr<Source>& source) {
    source->wait([weak = std::weak_ptr(source)](const boost::system::error_code& problem) {
        if (problem) return;
        if (const auto alive = weak.lock()) alive->callback();
        // The callback may have dropped its own watch.
        if (const auto alive = weak.lock()) arm(alive);
    });
}

template <class Source>
EventLoop::Watch start(std::shared_ptr<Source> source, std::function<void()>&& callback) {
    source->callback = std::move(callback);
    arm(source);
    return source;
}

}  // namespace

struct EventLoop::Context {
    asio::io_context io{1};
    asio::executor_work_guard<asio::io_context::executor_type> keep_waiting{io.get_executor()};
};

EventLoop::EventLoop() : context_(std::make_unique<Context>()) {}
EventLoop::~EventLoop() = default;

EventLoop::Watch EventLoop::on_readable(int descriptor, std::function<void()> callback) {
    return start(std::make_shared<Readable>(context_->io, descriptor), std::move(callback));
}

EventLoop::Watch EventLoop::every(std::chrono::milliseconds period, std::function<void()> callback) {
    return start(std::make_shared<Periodic>(context_->io, period), std::move(callback));
}

void EventLoop::run_once() { context_->io.run_one(); }

bool EventLoop::run_until(const std::function<bool()>& done, std::chrono::milliseconds limit) {
    const auto deadline = std::chrono::steady_clock::now() + limit;
    while (!done()) {
        if (context_->io.run_one_until(deadline) == 0) return false;
    }
    return true;
}

}  // namespace pycudadbg::core
