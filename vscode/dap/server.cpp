#include "vscode/dap/server.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "core/process/signals.hpp"
#include "vscode/dap/requests.hpp"

namespace pycudadbg::vscode::dap {
namespace {

struct Route {
    std::string_view command;
    requests::Handler* handler;
};

constexpr auto routes = std::to_array<Route>({
    {"initialize", requests::initialize},
    {"launch", requests::launch},
    {"attach", requests::attach},
    {"configurationDone", requests::configuration_done},
    {"restart", requests::restart},
    {"terminate", requests::terminate},
    {"disconnect", requests::terminate},
    {"cancel", requests::cancel},
    {"setBreakpoints", requests::set_breakpoints},
    {"setFunctionBreakpoints", requests::set_function_breakpoints},
    {"setExceptionBreakpoints", requests::set_exception_breakpoints},
    {"continue", requests::resume},
    {"pause", requests::pause},
    {"stepIn", requests::step_in},
    {"next", requests::next},
    {"stepOut", requests::step_out},
    {"threads", requests::threads},
    {"stackTrace", requests::stack_trace},
    {"exceptionInfo", requests::exception_info},
    {"setGpuFocus", requests::set_gpu_focus},
    {"scopes", requests::scopes},
    {"variables", requests::variables},
    {"setVariable", requests::set_variable},
    {"evaluate", requests::evaluate},
    {"completions", requests::completions},
});

class Server {
public:
    explicit Server(Renderer render) : adapter_(loop_, editor_, std::move(render)) {}

    bool run() {
        while (!is_leaving_) {
            try {
                adapter_.advance();
            } catch (const core::Failure& failure) {
                adapter_.fail(failure);
            }
            current_ = editor_.next_request();
            if (current_) {
                serve(*current_);
            } else if (editor_.is_gone()) {
                break;
            } else if (adapter_.job() == nullptr || !adapter_.job()->has_news()) {
                loop_.run_once();
            }
            current_.reset();
            cancelling_.reset();
        }
        adapter_.end();
        return !editor_.has_broken_protocol();
    }

private:
    void serve(Request& request) {
        try {
            editor_.respond(request, dispatch(request));
            if (request.command == "launch" || request.command == "attach") editor_.send_event("initialized");
        } catch (const core::Refusal& refusal) {
            editor_.refuse(request, refusal.finding());
        } catch (const core::Failure& failure) {
            editor_.refuse(request, failure.finding());
            if (adapter_.job() != nullptr && !is_about_attributes(failure)) adapter_.fail(failure);
        } catch (const Json::exception& problem) {
            editor_.refuse(
                request,
                core::error("dap.malformed",
                            fmt::format("the arguments of `{}` are wrong: {}", request.command, problem.what()), ""));
        } catch (const std::system_error& problem) {
            editor_.refuse(request, core::error("command.failed", problem.what(), ""));
        }
        is_leaving_ = is_leaving_ || request.command == "disconnect";
    }

    static bool is_about_attributes(const core::Failure& failure) { return failure.finding().code.starts_with("dap."); }

    Json dispatch(const Request& request) {
        const auto* route = std::ranges::find(routes, request.command, &Route::command);
        if (route == routes.end())
            throw core::Refusal(
                core::error("dap.unsupported", fmt::format("`{}` is not supported", request.command), ""));
        if (request.is_cancelled) throw gdb::refusal("it was cancelled");
        if (!adapter_.abilities() && request.command != "initialize" && request.command != "disconnect")
            throw core::Refusal(core::error("dap.out-of-order", "`initialize` must come first", ""));
        return route->handler(adapter_, request.arguments);
    }

    // An expression may never end, so these cannot wait for their turn.
    void on_arrival(const Request& request) {
        const Json cancelled = request.command == "cancel" ? request.arguments.value("requestId", Json()) : Json();
        if (cancelled.is_number_integer()) editor_.cancel_waiting(cancelled);
        const bool ends_session =
            request.command == "disconnect" || request.command == "terminate" || request.command == "restart";
        if (!current_ || !(ends_session || request.command == "pause" || cancelled == current_->sequence)) return;
        current_->is_cancelled = cancelled == current_->sequence;
        cancel_current(ends_session);
    }

    // Asked again, it leaves the expression without waiting for that to end.
    void cancel_current(bool is_urgent) {
        const auto cancel = [this] {
            if (adapter_.job() != nullptr) adapter_.job()->cancel_command();
        };
        cancel();
        if (is_urgent) cancelling_ = loop_.every(std::chrono::milliseconds(50), cancel);
    }

    core::EventLoop loop_;
    Editor editor_{loop_, [this](const Request& request) { on_arrival(request); }};
    Adapter adapter_;
    core::Signals signals_{loop_, {SIGINT, SIGTERM, SIGHUP}, [this](core::Signals::Signal /*signal*/) {
                               is_leaving_ = true;
                               cancel_current(true);
                           }};
    std::optional<Request> current_;
    core::EventLoop::Watch cancelling_;
    bool is_leaving_ = false;
};

}  // namespace

bool serve(Renderer render) { return Server(std::move(render)).run(); }

}  // namespace pycudadbg::vscode::dap
