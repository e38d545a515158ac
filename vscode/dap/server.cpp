#include "vscode/dap/server.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "core/process/signals.hpp"
#include "vscode/dap/child_sessions.hpp"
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
    {"source", requests::source},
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
    explicit Server(Renderer render) : adapter_(loop_, editor_, std::move(render)) {
        adapter_.share_events_with([this](const gdb::Event& event) { return children_.take(event); });
    }

    bool run() {
        while (!is_leaving_ && !adapter_.has_disconnected()) {
            try {
                adapter_.advance();
                if (serve_each_session()) continue;
            } catch (const core::Error& failure) {
                adapter_.fail(failure);
                continue;
            }
            if (editor_.is_gone()) break;
            if (!editor_.has_requests() && (adapter_.job() == nullptr || !adapter_.job()->has_news())) loop_.run_once();
        }
        adapter_.end();
        children_.end_all();
        return !editor_.has_broken_protocol();
    }

private:
    bool serve_each_session() {
        bool has_served = serve_next(editor_, adapter_);
        children_.for_each(
            [&](DapConnection& editor, Adapter& adapter) { has_served = serve_next(editor, adapter) || has_served; });
        return has_served;
    }

    bool serve_next(DapConnection& editor, Adapter& adapter) {
        adapter.do_consoles_work();
        current_ = editor.next_request();
        if (!current_) return false;
        current_editor_ = &editor;
        if (current_->command == "attach" && current_->arguments.value(parent_attribute, Json()).is_string() &&
            !adapter.is_child()) {
            become_child(*current_);
        } else {
            serve(editor, adapter, *current_);
        }
        current_.reset();
        return true;
    }

    void become_child(const Request& request) {
        const core::Path socket = request.arguments[parent_attribute].get<std::string>();
        std::error_code ignored;
        if (!is_socket(socket, ignored))
            return editor_.refuse(request,
                                  core::error("dap.out-of-order", "the session that started this one is over", ""));
        editor_.respond(request, nullptr);
        editor_.restore_standard_streams();
        core::lend_terminal(socket);
        is_leaving_ = true;
    }

    void serve(DapConnection& editor, Adapter& adapter, Request& request) {
        try {
            editor.respond(request, dispatch(adapter, request));
            if (request.command == "launch" || request.command == "attach") editor.send_event("initialized");
        } catch (const core::RequestError& refusal) {
            editor.refuse(request, refusal.finding());
        } catch (const core::Error& failure) {
            editor.refuse(request, failure.finding());
            if (adapter_.job() != nullptr && !is_about_attributes(failure)) adapter_.fail(failure);
        } catch (const Json::exception& problem) {
            editor.refuse(
                request,
                core::error("dap.malformed",
                            fmt::format("the arguments of `{}` are wrong: {}", request.command, problem.what()), ""));
        } catch (const std::system_error& problem) {
            editor.refuse(request, core::error("command.failed", problem.what(), ""));
        }
        if (request.command == "disconnect") adapter.disconnect();
    }

    static bool is_about_attributes(const core::Error& failure) { return failure.finding().code.starts_with("dap."); }

    static Json dispatch(Adapter& adapter, const Request& request) {
        const auto* route = std::ranges::find(routes, request.command, &Route::command);
        if (route == routes.end())
            throw core::RequestError(
                core::error("dap.unsupported", fmt::format("`{}` is not supported", request.command), ""));
        if (request.is_cancelled) throw gdb::refusal("it was cancelled");
        if (!adapter.abilities() && request.command != "initialize" && request.command != "disconnect")
            throw core::RequestError(core::error("dap.out-of-order", "`initialize` must come first", ""));
        return route->handler(adapter, request.arguments);
    }

    // An expression may never end, so these cannot wait for their turn.
    void on_arrival(DapConnection& editor, const Request& request) {
        const Json cancelled = request.command == "cancel" ? request.arguments.value("requestId", Json()) : Json();
        if (cancelled.is_number_integer()) editor.cancel_waiting(cancelled);
        const bool ends_session =
            request.command == "disconnect" || request.command == "terminate" || request.command == "restart";
        const bool concerns_current = current_ && (&editor == current_editor_ || (ends_session && &editor == &editor_));
        if (!concerns_current || !(ends_session || request.command == "pause" || cancelled == current_->sequence))
            return;
        current_->is_cancelled = cancelled == current_->sequence;
        cancel_current(ends_session);
    }

    void cancel_current(bool is_urgent) {
        if (adapter_.job() != nullptr) adapter_.job()->cancel_request(is_urgent);
    }

    core::EventLoop loop_;
    DapConnection editor_{loop_, [this](const Request& request) { on_arrival(editor_, request); }};
    Adapter adapter_;
    ChildSessions children_{loop_, editor_, adapter_,
                            [this](DapConnection& editor, const Request& request) { on_arrival(editor, request); }};
    core::Signals signals_{loop_, {SIGINT, SIGTERM, SIGHUP}, [this](core::Signals::Signal /*signal*/) {
                               is_leaving_ = true;
                               cancel_current(true);
                           }};
    std::optional<Request> current_;
    DapConnection* current_editor_ = nullptr;
    bool is_leaving_ = false;
};

}  // namespace

bool serve(Renderer render) { return Server(std::move(render)).run(); }

}  // namespace pycudadbg::vscode::dap
