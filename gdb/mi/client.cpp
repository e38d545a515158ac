#include "gdb/mi/client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "core/util/text.hpp"

namespace pycudadbg::gdb {
namespace {

using Awaited = Watchdog::Awaited;

constexpr std::size_t last_words_kept = 600;

bool is_complaint(const MiRecord& record) {
    return record.kind == MiRecord::Kind::log || record.kind == MiRecord::Kind::stray;
}

Reply successful(Reply reply) {
    if (reply.error) throw debuggers_refusal(*reply.error);
    return reply;
}

}  // namespace

std::string in_console(std::string_view command) { return "-interpreter-exec console " + mi_quote(command); }

void MiClient::use_gpu() {
    if (kept_from_gpu_of_) throw GpuNeeded(*kept_from_gpu_of_);
    ++gpu_uses_;
}

Reply MiClient::execute(std::string_view command) { return successful(try_execute(command)); }
Reply MiClient::try_execute(std::string_view command) { return exchange(command, Awaited::answer); }
Reply MiClient::console(std::string_view command) { return successful(try_console(command)); }
Reply MiClient::try_console(std::string_view command) { return try_execute(in_console(command)); }

Reply MiClient::console_for_user(std::string_view command) { return successful(try_console_for_user(command)); }
Reply MiClient::try_console_for_user(std::string_view command) {
    return exchange(in_console(command), Awaited::program);
}

std::optional<std::string> MiClient::evaluate(std::string_view expression) {
    const Reply reply = try_execute("-data-evaluate-expression " + mi_quote(expression));
    if (reply.error) return std::nullopt;
    return reply.results["value"].text;
}

MiValue MiClient::insert_breakpoint(std::string_view arguments) {
    const Reply reply = try_execute(fmt::format("-break-insert {}", arguments));
    // The debugger keeps one that it has failed to put in, and would then never let the program run.
    if (core::contains(reply.error.value_or(""), "Cannot insert")) delete_breakpoint(last_breakpoint());
    return successful(reply).results["bkpt"];
}

int MiClient::insert_breakpoint(core::Address address, std::optional<ThreadNumber> thread) {
    const std::string only = thread ? fmt::format("-p {} ", core::number(*thread)) : "";
    return insert_breakpoint(fmt::format("{}*{:#x}", only, address.value))["number"].integer().value_or(0);
}

void MiClient::delete_breakpoint(int number) { try_execute(fmt::format("-break-delete {}", number)); }

std::vector<core::Address> MiClient::breakpoint_addresses() {
    const Reply table = execute("-break-list");
    std::vector<core::Address> addresses;
    for (const MiValue& breakpoint : table.results["BreakpointTable"]["body"].items) {
        for (const MiValue& place : places_of(breakpoint)) addresses.push_back(place["addr"].address());
    }
    std::erase(addresses, core::Address{});  // Those that are pending.
    return addresses;
}

std::optional<MiClient::News> MiClient::next_news() {
    if (news_.empty()) {
        require_alive();
        return std::nullopt;
    }
    News news = std::move(news_.front());
    news_.pop_front();
    if (auto* stop = std::get_if<Stop>(&news)) stop->is_in_call = !std::exchange(is_running_, false);
    return news;
}

void MiClient::put_back(Stop stop) {
    news_.emplace_front(std::move(stop));
    is_running_ = true;
}

bool MiClient::await_attach() {
    if (try_execute("-thread-list-ids").results["thread-ids"].empty()) return false;
    std::erase_if(news_, [](const News& news) {
        const auto* stop = std::get_if<Stop>(&news);
        return stop == nullptr || stop->kind != Stop::Kind::gpu_fault;
    });
    is_running_ = !news_.empty();
    words_at_attach_ = std::exchange(last_words_, {});
    return true;
}

Awaited MiClient::awaited() const { return is_stop_due_ && awaited_ != Awaited::nothing ? Awaited::answer : awaited_; }

Reply MiClient::exchange(std::string_view command, Awaited awaited) {
    require_alive();
    reply_.emplace();
    awaited_ = awaited;
    send(command);
    while (!answer_) {
        require_alive();
        wait();
    }
    return *std::exchange(answer_, std::nullopt);
}

void MiClient::receive(std::string_view bytes) {
    for (MiRecord& record : parser_.feed(bytes)) take(std::move(record));
}

void MiClient::take(MiRecord record) {
    if (is_complaint(record)) {
        last_words_ += record.text;
        last_words_.erase(0, last_words_.size() - std::min(last_words_.size(), last_words_kept));
    }
    if (record.kind == MiRecord::Kind::execution) {
        if (record.text == "stopped") take_stop(decode_stop(record.results));
    } else if (record.kind == MiRecord::Kind::notification && record.text == "breakpoint-modified") {
        modified_breakpoints_.push_back(record.results["bkpt"]);
    } else if (!reply_) {
        take_unasked(std::move(record));
    } else if (record.kind == MiRecord::Kind::notification) {
        reply_->notifications.push_back(std::move(record));
    } else if (record.kind != MiRecord::Kind::result) {
        reply_->output += record.text;
    } else if (record.has_token) {
        take_result(std::move(record));
    }
}

void MiClient::take_stop(Stop stop) {
    is_stop_due_ = false;
    if (!reply_) awaited_ = Awaited::nothing;
    news_.emplace_back(std::move(stop));
}

void MiClient::take_unasked(MiRecord record) {
    // From gdb 15, these words are the only sign that the program has stopped.
    if (record.kind == MiRecord::Kind::console && record.text.starts_with("Command aborted, thread exited"))
        return take_stop({.kind = Stop::Kind::thread_exited});
    // gdb says "running" before it has put its breakpoints in, and if that fails it answers again, with no stop.
    if (awaited_ == Awaited::program && record.kind == MiRecord::Kind::result && record.text == "error")
        return take_stop({.kind = Stop::Kind::not_resumed, .detail = record.results["msg"].text});
    if (is_complaint(record)) news_.emplace_back(std::move(record.text));
}

void MiClient::take_result(MiRecord record) {
    if (record.text == "error") reply_->error = record.results["msg"].text;
    if (record.text == "running") {
        is_running_ = true;
        last_words_.clear();
    }
    awaited_ = record.text == "running" ? Awaited::program : Awaited::nothing;
    reply_->results = std::move(record.results);
    answer_ = std::exchange(reply_, std::nullopt);
}

}  // namespace pycudadbg::gdb
