#include "core/trace/timeline.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "core/cuda/cuda_names.hpp"
#include "core/util/json.hpp"
#include "core/util/users_files.hpp"

namespace pycudadbg::core {
namespace {

constexpr int timeline_format = 1;
constexpr double nanoseconds_per_tick = 1000;

}  // namespace

Timeline::Timeline(const Path& path) : file_(open_users_output(path)) {
    unwritten_ =
        '[' + json_text({{"ph", "M"}, {"pid", 0}, {"name", "pycudadbg"}, {"args", {{"format", timeline_format}}}});
    flush();
}

void Timeline::name_process(ProcessId pid, const std::string& name) {
    unwritten_ +=
        ",\n" + json_text({{"ph", "M"}, {"pid", number(pid)}, {"name", "process_name"}, {"args", {{"name", name}}}});
}

void Timeline::add(const TracedCall& traced) {
    const CallSite& site = traced.site;
    Json details = {{"result", cuda_result_name(traced.call.result)}};
    if (!traced.arguments.empty()) details["arguments"] = traced.arguments;
    if (!site.runtime_call.empty()) details["runtime"] = site.runtime_call;
    if (!site.line.file.empty()) details["python"] = fmt::format("{}:{}", site.line.file.string(), site.line.line);
    unwritten_ +=
        fmt::format(R"(,{}{{"ph":"X","cat":"cuda","name":{},"pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},"args":{}}})",
                    '\n', json_text(site.name), number(traced.pid), traced.call.thread,
                    static_cast<double>(traced.since_start_ns) / nanoseconds_per_tick,
                    static_cast<double>(traced.call.duration_ns) / nanoseconds_per_tick, json_text(details));
}

void Timeline::flush() {
    if (!unwritten_.empty()) file_.write(unwritten_);
    unwritten_.clear();
}

std::optional<Finding> Timeline::close() {
    unwritten_ += "]\n";
    flush();
    return file_.failure();
}

}  // namespace pycudadbg::core
