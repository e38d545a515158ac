#include <algorithm>
#include <array>

#include "vscode/dap/requests.hpp"

namespace pycudadbg::vscode::dap::requests {
namespace {

struct Filter {
    const char* id;
    const char* label;
    bool gdb::ExceptionFilters::*flag;
    bool is_on_at_first = false;
};

constexpr auto filters = std::to_array<Filter>({
    {"uncaught", "Uncaught Python exceptions", &gdb::ExceptionFilters::uncaught_in_python, true},
    {"raised", "Raised Python exceptions", &gdb::ExceptionFilters::raised_in_python},
    {"failure", "Failed tests", &gdb::ExceptionFilters::test_failures, true},
    {"throw", "C++ throw", &gdb::ExceptionFilters::thrown_in_cpp},
    {"gpu", "GPU faults", &gdb::ExceptionFilters::gpu_faults, true},
    {"cuda", "Failed CUDA calls (set before launch)", &gdb::ExceptionFilters::cuda_errors},
    {"nan", "New NaNs (set before launch)", &gdb::ExceptionFilters::nans},
});

Json step(Adapter& adapter, const Json& arguments, gdb::StepKind kind) {
    const gdb::FrameId frame{thread_named(arguments.at("threadId"), adapter.console().focus())};
    adapter.ask(gdb::request::Step{frame, kind});
    return nullptr;
}

}  // namespace

Json initialize(Adapter& adapter, const Json& arguments) {
    if (arguments.value("pathFormat", "path") != "path" || !arguments.value("linesStartAt1", true))
        throw core::RequestError(
            core::error("dap.unsupported", "files must be given as paths, and lines counted from 1", ""));
    adapter.initialize({.progress = arguments.value("supportsProgressReporting", false),
                        .terminals = arguments.value("supportsRunInTerminalRequest", false),
                        .child_sessions = arguments.value("supportsStartDebuggingRequest", false),
                        .first_column = arguments.value("columnsStartAt1", true) ? 1 : 0});
    Json capabilities;
    for (const char* name :
         {"supportsConfigurationDoneRequest", "supportsFunctionBreakpoints", "supportsConditionalBreakpoints",
          "supportsHitConditionalBreakpoints", "supportsLogPoints", "supportsEvaluateForHovers", "supportsSetVariable",
          "supportsRestartRequest", "supportsTerminateRequest", "supportsCancelRequest", "supportsExceptionInfoRequest",
          "supportsDelayedStackTraceLoading", "supportsCompletionsRequest", "supportsClipboardContext"})
        capabilities[name] = true;
    for (const Filter& filter : filters) {
        capabilities["exceptionBreakpointFilters"].push_back(
            {{"filter", filter.id}, {"label", filter.label}, {"default", filter.is_on_at_first}});
    }
    return capabilities;
}

Json launch(Adapter& adapter, const Json& arguments) {
    adapter.prepare(launch_attributes(arguments));
    return nullptr;
}

Json attach(Adapter& adapter, const Json& arguments) {
    adapter.prepare(attach_attributes(arguments));
    return nullptr;
}

Json configuration_done(Adapter& adapter, const Json& /*arguments*/) {
    adapter.finish_configuration();
    return nullptr;
}

Json restart(Adapter& adapter, const Json& arguments) {
    const auto read = adapter.is_attached() ? attach_attributes : launch_attributes;
    adapter.restart(arguments.contains("arguments") ? std::optional(read(arguments["arguments"])) : std::nullopt);
    return nullptr;
}

Json terminate(Adapter& adapter, const Json& /*arguments*/) {
    adapter.end();
    return nullptr;
}

Json set_breakpoints(Adapter& adapter, const Json& arguments) {
    const core::Path file = arguments.at("source").at("path").get<std::string>();
    if (!file.is_absolute() && !file.native().starts_with('<')) throw gdb::refusal("a source's path must be absolute");
    return {{"breakpoints", adapter.breakpoints().replace(file, arguments.value("breakpoints", Json::array()))}};
}

Json set_function_breakpoints(Adapter& adapter, const Json& arguments) {
    return {{"breakpoints", adapter.breakpoints().replace("", arguments.at("breakpoints"))}};
}

Json set_exception_breakpoints(Adapter& adapter, const Json& arguments) {
    const std::vector<std::string> chosen = arguments.at("filters");
    gdb::ExceptionFilters wanted;
    for (const Filter& filter : filters) wanted.*filter.flag = std::ranges::count(chosen, filter.id) > 0;
    adapter.breakpoints().set_filters(wanted);
    return nullptr;
}

Json resume(Adapter& adapter, const Json& /*arguments*/) {
    adapter.require_stop();
    adapter.ask(gdb::request::Continue{adapter.process()});
    return {{"allThreadsContinued", true}};
}

Json pause(Adapter& adapter, const Json& /*arguments*/) {
    if (adapter.job() == nullptr) throw gdb::refusal("no program is running");
    adapter.job()->ask(gdb::request::Pause{adapter.process()});
    return nullptr;
}

Json step_in(Adapter& adapter, const Json& arguments) { return step(adapter, arguments, gdb::StepKind::step); }
Json next(Adapter& adapter, const Json& arguments) { return step(adapter, arguments, gdb::StepKind::next); }
Json step_out(Adapter& adapter, const Json& arguments) { return step(adapter, arguments, gdb::StepKind::finish); }

// It had its effect as it arrived.
Json cancel(Adapter& /*adapter*/, const Json& /*arguments*/) { return nullptr; }

}  // namespace pycudadbg::vscode::dap::requests
