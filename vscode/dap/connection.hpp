#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <set>
#include <string>

#include "core/process/event_loop.hpp"
#include "core/util/files.hpp"
#include "vscode/dap/framing.hpp"

namespace pycudadbg::vscode::dap {

struct Request {
    std::int64_t sequence = 0;
    std::string command;
    Json arguments = Json::object();
    bool is_cancelled = false;
};

// The connection to the editor. It takes over stdin and stdout, so that no child can read or write there.
class DapConnection {
public:
    // `on_arrival` hears of each request at once, from the event loop, even while another is being served.
    DapConnection(core::EventLoop& loop, std::function<void(const Request&)> on_arrival);

    DapConnection(core::EventLoop& loop, core::Descriptor input, core::Descriptor output,
                  std::function<void(const Request&)> on_arrival);

    // For a connection that changes hands.
    void continue_after(std::int64_t messages_sent) { sequence_ = messages_sent; }
    void restore_standard_streams();

    [[nodiscard]] bool has_requests() const { return !requests_.empty(); }
    std::optional<Request> next_request();
    void cancel_waiting(std::int64_t sequence);

    // It has closed its end, or has sent what cannot be read.
    [[nodiscard]] bool is_gone() const { return is_gone_; }
    [[nodiscard]] bool has_broken_protocol() const { return has_broken_protocol_; }

    void respond(const Request& request, Json body);
    void refuse(const Request& request, const core::Finding& finding);
    void send_event(std::string_view name, Json body = Json::object());
    void write_to_console(std::string text, std::string_view category = "console");

    // A request of ours, which is then known by its number.
    std::int64_t ask(std::string_view command, Json arguments);
    [[nodiscard]] bool has_refused(std::int64_t request) const { return refused_.contains(request); }

private:
    void read();
    void take(const std::string& body);
    void send(Json message);

    core::Descriptor input_;
    core::Descriptor output_;
    std::function<void(const Request&)> on_arrival_;
    FrameParser parser_;
    std::deque<Request> requests_;
    std::set<std::int64_t> refused_;
    std::int64_t sequence_ = 0;
    bool is_gone_ = false;
    bool has_broken_protocol_ = false;
    core::EventLoop::Watch reading_;
};

// The cause, the remedy and the code, as one text.
std::string spell_out(const core::Finding& finding);

}  // namespace pycudadbg::vscode::dap
