#include "core/replay/lent_driver.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>

#include "core/cuda/cuda_names.hpp"

namespace pycudadbg::core {

using call_log::DriverOrder;

FatalError not_captured(std::string_view cause, std::string remedy) {
    return FatalError(
        error("capture.refused", fmt::format("the launch was not captured: {}", cause), std::move(remedy)));
}

LentDriver::LentDriver(RuntimeReport report, call_log::Choosing& shared, EventLoop& loop)
    : connection_(std::move(report.connection)),
      shared_(shared),
      chosen_(shared.chosen),
      loop_(loop),
      listening_(loop.on_readable(connection_.get(), [this] { has_answer_ = true; })) {}

std::uint64_t LentDriver::text(std::string_view text) const {
    const std::size_t start = buffer().size() / 2;
    buffer()[start + text.copy(&buffer()[start], start - 1)] = '\0';
    return out(start);
}

// The driver leaves alone what a kind of answer does not use.
void LentDriver::clear_out() const {
    constexpr std::size_t largest_answer = 64;
    std::ranges::fill(buffer().first(largest_answer), '\0');
}

int LentDriver::send_order(const DriverOrder& order) {
    int result = 0;
    ssize_t size = send(connection_.get(), &order, sizeof order, MSG_NOSIGNAL);
    while (size > 0 && (size = recv(connection_.get(), &result, sizeof result, MSG_DONTWAIT)) < 0 && errno == EAGAIN) {
        for (has_answer_ = false; !has_answer_;) loop_.run_once();
        size = 1;
    }
    if (size != sizeof result) throw not_captured("the program ended meanwhile", "run it again");
    return result;
}

int LentDriver::try_call(std::string_view symbol, Arguments arguments) {
    DriverOrder order;
    symbol.copy(order.symbol.data(), order.symbol.size() - 1);
    std::ranges::copy(arguments, order.arguments.begin());
    return send_order(order);
}

void LentDriver::call(std::string_view symbol, Arguments arguments) {
    if (const int result = try_call(symbol, arguments))
        throw not_captured(fmt::format("{} returned {}", symbol, cuda_result_name(result)), "please report this");
}

int LentDriver::poll(std::string_view query, Handle handle, std::chrono::seconds limit) {
    const auto deadline = std::chrono::steady_clock::now() + limit;
    while (true) {
        const int result = try_call(query, {handle});
        if (result != call_log::cuda_not_ready || std::chrono::steady_clock::now() >= deadline) return result;
        loop_.run_until([] { return false; }, std::chrono::milliseconds(1));
    }
}

int LentDriver::make_launch() { return send_order({.kind = DriverOrder::Kind::make_launch}); }

void LentDriver::drop_launch(int result) {
    send_order({.kind = DriverOrder::Kind::drop_launch, .arguments = {static_cast<std::uint64_t>(result)}});
}

}  // namespace pycudadbg::core
