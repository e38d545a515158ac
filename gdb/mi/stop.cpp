#include "gdb/mi/stop.hpp"

#include <fmt/core.h>

#include "core/binary/device_names.hpp"
#include "core/binary/function_name.hpp"
#include "core/process/child.hpp"
#include "core/util/text.hpp"
#include "gdb/mi/cuda.hpp"

namespace pycudadbg::gdb {
namespace {

std::optional<int> breakpoint_of(const MiValue& stop) {
    for (const MiValue* number : {&stop["bkptno"], &stop["wpt"]["number"], &stop["hw-rwpt"]["number"],
                                  &stop["hw-awpt"]["number"], &stop["wpnum"]}) {
        if (!number->empty()) return number->integer();
    }
    return std::nullopt;
}

std::string watched_change(const MiValue& stop) {
    if (!stop["wpnum"].empty()) return "its variable has gone out of scope";
    const MiValue& value = stop["value"];
    if (value["old"].empty()) return value["value"].text + value["new"].text;
    return fmt::format("{} became {}", value["old"].text, value["new"].text);
}

Stop::Kind kind_of(const MiValue& stop) {
    const std::string& reason = stop["reason"].text;
    const std::string& signal = stop["signal-name"].text;
    if (reason.starts_with("exited")) return Stop::Kind::exited;
    if (reason == "exec") return Stop::Kind::exec;
    if (signal.starts_with("CUDA_EXCEPTION")) return Stop::Kind::gpu_fault;
    if (signal == "CUDA API ERROR") return Stop::Kind::cuda_api_error;
    if (reason == "signal-received") return signal == "SIGSTOP" ? Stop::Kind::interrupt : Stop::Kind::signal;
    return breakpoint_of(stop) ? Stop::Kind::breakpoint : Stop::Kind::step_ended;
}

std::string detail_of(Stop::Kind kind, const MiValue& stop) {
    if (kind == Stop::Kind::breakpoint) return watched_change(stop);
    if (kind == Stop::Kind::exec) return "has become another program, and runs on";
    if (kind != Stop::Kind::exited) return stop["signal-meaning"].text;
    if (!stop["signal-name"].empty()) return "was killed by " + stop["signal-name"].text;
    return core::describe(core::ExitStatus{core::parse_number<int>(stop["exit-code"].text, 8).value_or(0)});
}

}  // namespace

// For a path that is not there, the debugger takes any file of that name from its own folder.
std::string source_in(const MiValue& description) {
    const std::string& recorded = description["file"].text;
    return recorded.starts_with(core::debug_form_prefix) ? recorded : description["fullname"].text;
}

CodePlace place_in(const MiValue& description) {
    return {description["addr"].address(), source_in(description), description["line"].integer().value_or(0)};
}

Stop decode_stop(const MiValue& results) {
    const Stop::Kind kind = kind_of(results);
    Stop stop{.kind = kind,
              .thread = ThreadNumber{results["thread-id"].integer().value_or(1)},
              .gpu = gpu_thread_in(results),
              .place = place_in(results["frame"]),
              .breakpoint = breakpoint_of(results).value_or(0),
              .signal = results["signal-name"].text,
              .detail = detail_of(kind, results)};
    if (!results["return-value"].empty())
        stop.returned = {results["gdb-result-var"].text, results["return-value"].text};
    if (const auto line = results["line"].integer(); line && stop.gpu && !results["pc"].empty()) {
        stop.culprit = {.language = core::Language::cuda,
                        .function = core::short_function_name(results["function"].text),
                        .line = *line,
                        .pc = results["pc"].address()};
    }
    return stop;
}

}  // namespace pycudadbg::gdb
