#include "vscode/dap/connection.hpp"

#include <fmt/core.h>
#include <unistd.h>

namespace pycudadbg::vscode::dap {

DapConnection::DapConnection(core::EventLoop& loop, std::function<void(const Request&)> on_arrival)
    : DapConnection(loop, core::take_over(STDIN_FILENO), core::take_over(STDOUT_FILENO), std::move(on_arrival)) {}

DapConnection::DapConnection(core::EventLoop& loop, core::Descriptor input, core::Descriptor output,
                             std::function<void(const Request&)> on_arrival)
    : input_(std::move(input)),
      output_(std::move(output)),
      on_arrival_(std::move(on_arrival)),
      reading_(loop.on_readable(input_.get(), [this] { read(); })) {}

void DapConnection::restore_standard_streams() {
    reading_.reset();
    dup2(input_.get(), STDIN_FILENO);
    dup2(output_.get(), STDOUT_FILENO);
}

void DapConnection::read() {
    const auto bytes = core::read_some(input_.get());
    try {
        parser_.feed(bytes.value_or(""));
        while (const auto body = parser_.next()) take(*body);
    } catch (const core::Error& failure) {
        write_to_console(spell_out(failure.finding()) + '\n', "important");
        has_broken_protocol_ = true;
    }
    if (bytes && !has_broken_protocol_) return;
    is_gone_ = true;
    reading_.reset();
    on_arrival_({.command = "disconnect"});
}

void DapConnection::take(const std::string& body) {
    Request request;
    try {
        Json message = parse_message(body);
        if (message["type"] == "response" && message["success"] != true && message["request_seq"].is_number_integer())
            refused_.insert(message["request_seq"].get<std::int64_t>());
        if (message["type"] == "response" || message["type"] == "event") return;
        if (message["seq"].is_number_integer()) request.sequence = message["seq"];
        if (message["command"].is_string()) request.command = message["command"];
        if (!message["arguments"].is_null()) request.arguments = std::move(message["arguments"]);
        if (message["type"] != "request" || !message["seq"].is_number_integer() || !request.arguments.is_object()) {
            throw core::RequestError(core::error("dap.malformed", "a message from the editor is not a request", ""));
        }
    } catch (const core::RequestError& refusal) {
        return refuse(request, refusal.finding());
    }
    on_arrival_(requests_.emplace_back(std::move(request)));
}

std::optional<Request> DapConnection::next_request() {
    if (requests_.empty()) return std::nullopt;
    Request request = std::move(requests_.front());
    requests_.pop_front();
    return request;
}

void DapConnection::cancel_waiting(std::int64_t sequence) {
    for (Request& request : requests_) request.is_cancelled = request.is_cancelled || request.sequence == sequence;
}

void DapConnection::respond(const Request& request, Json body) {
    Json message = {
        {"type", "response"}, {"request_seq", request.sequence}, {"command", request.command}, {"success", true}};
    if (!body.is_null()) message["body"] = std::move(body);
    send(std::move(message));
}

// The protocol fixes two messages. Others are for people, and braces in a format would be taken for variables.
void DapConnection::refuse(const Request& request, const core::Finding& finding) {
    const bool is_worth_a_dialog = request.command == "launch" || request.command == "attach";
    send({{"type", "response"},
          {"request_seq", request.sequence},
          {"command", request.command},
          {"success", false},
          {"message", request.is_cancelled                ? "cancelled"
                      : finding.code == "dap.not-stopped" ? "notStopped"
                                                          : spell_out(finding)},
          {"body",
           {{"error",
             {{"id", 1},
              {"format", "{_text}"},
              {"variables", {{"_text", spell_out(finding)}, {"_code", finding.code}}},
              {"showUser", is_worth_a_dialog}}}}}});
}

void DapConnection::send_event(std::string_view name, Json body) {
    send({{"type", "event"}, {"event", name}, {"body", std::move(body)}});
}

void DapConnection::write_to_console(std::string text, std::string_view category) {
    if (!text.empty()) send_event("output", {{"category", category}, {"output", std::move(text)}});
}

std::int64_t DapConnection::ask(std::string_view command, Json arguments) {
    send({{"type", "request"}, {"command", command}, {"arguments", std::move(arguments)}});
    return sequence_;
}

void DapConnection::send(Json message) {
    message["seq"] = ++sequence_;
    if (!core::write_all(output_.get(), framed(message))) is_gone_ = true;
}

std::string spell_out(const core::Finding& finding) {
    return fmt::format("{}{}{} [{}]", finding.cause, finding.remedy.empty() ? "" : ": ", finding.remedy, finding.code);
}

}  // namespace pycudadbg::vscode::dap
