#include "core/process/event_loop.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>

namespace pycudadbg::core {
namespace {

namespace asio = boost::asio;

struct Ready {
    using Stream = asio::posix::stream_descriptor;

    Ready(asio::io_context& io, int descriptor, Stream::wait_type wanted) : stream(io, descriptor), direction(wanted) {}
    Ready(const Ready&) = delete;
    Ready& operator=(const Ready&) = delete;
    ~Ready() { stream.release(); }  // NOLINT(bugprone-exception-escape): release() only deregisters

    template <class Handler>
    void wait(Handler handler) {
        stream.async_wait(direction, std::move(handler));
    }

    Stream stream;
    Stream::wait_type direction;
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

// A file, or a device such as /dev/null, is always ready.
bool can_be_waited_on(int descriptor) {
    struct stat status {};
    return fstat(descriptor, &status) == 0 && !S_ISREG(status.st_mode) &&
           (!S_ISCHR(status.st_mode) || isatty(descriptor) != 0);
}

}  // namespace

struct EventLoop::Context {
    asio::io_context io{1};
    asio::executor_work_guard<asio::io_context::executor_type> keep_waiting{io.get_executor()};
};

EventLoop::EventLoop() : context_(std::make_unique<Context>()) {}
EventLoop::~EventLoop() = default;

EventLoop::Watch EventLoop::on_readable(int descriptor, std::function<void()> callback) {
    if (!can_be_waited_on(descriptor)) return every(std::chrono::milliseconds(1), std::move(callback));
    return start(std::make_shared<Ready>(context_->io, descriptor, Ready::Stream::wait_read), std::move(callback));
}

EventLoop::Watch EventLoop::on_writable(int descriptor, std::function<void()> callback) {
    return start(std::make_shared<Ready>(context_->io, descriptor, Ready::Stream::wait_write), std::move(callback));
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
