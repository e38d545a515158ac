#include "gdb/kernels/nan_stops.hpp"

#include <fmt/core.h>

#include "core/numbers/check_setup.hpp"
#include "core/numbers/nan_watch.hpp"
#include "core/numbers/store_conditions.hpp"

namespace pycudadbg::gdb {

NanStops::NanStops(const Parts& parts) : parts_(parts) {}

NanStops::~NanStops() = default;

void NanStops::enable(const core::NanOptions& options, const core::Invocation& invocation, const ProcessLabel& label) {
    if (!parts_.breakpoints.filters().nans) return;
    options_ = &options;
    invocation_ = &invocation;
    label_ = &label;
}

void NanStops::watch(const core::CallLogReader& log) {
    watch_ = std::make_unique<core::NanWatch>(core::CheckedProcess{log, parts_.user_code, parts_.jit, parts_.listener},
                                              *options_, *invocation_, core::NanWatch::Pace::in_step);
    log_ = &log;
}

bool NanStops::take(const core::RuntimeReport& report) {
    if (!watch_) return true;
    if (report.is<protocol::KernelToCheck>()) {
        core::describe_parameters(report, *log_);
        return true;
    }
    while (auto found = watch_->read(label_->rank, false)) {
        if (!parts_.breakpoints.filters().nans || found->was_received()) continue;
        if (found->birth.is_nan && found->birth.place.is_kernel)
            found->conditions = conditions_in(found->birth.place.name);
        due_[report.thread] = {.reason = StopReason::bad_number,
                               .detail = core::headline_of(found->birth),
                               .bad_number = std::make_shared<core::BadNumber>(std::move(*found))};
        return false;
    }
    report.answer(protocol::Answer::proceed);
    return true;
}

std::vector<std::string> NanStops::conditions_in(const std::string& kernel) const {
    core::Path file = parts_.jit.triton_kernels().file_of(kernel);
    std::set<core::SourceLine> definitions;
    for (const core::DeviceFilePointer& each : parts_.registry.loaded()) {
        if (!file.empty() || !each->is_debuggable()) continue;
        std::ranges::copy(each->part_for(log_->raw().architecture).module.find_function(kernel),
                          std::inserter(definitions, definitions.end()));
    }
    if (definitions.size() == 1) file = definitions.begin()->file;
    const auto lines = core::read_source_lines(file);
    if (!lines || !parts_.user_code.owns_source(file)) return {};
    std::vector<std::string> breakpoints;
    for (const auto& [line, condition] : definitions.empty()
                                             ? core::conditions_for_triton_stores(*lines, kernel)
                                             : core::conditions_for_cuda_stores(*lines, definitions.begin()->line))
        breakpoints.push_back(
            fmt::format("{}:{} if {}", core::relative_if_inside(file, invocation_->folder).string(), line, condition));
    return breakpoints;
}

void NanStops::conclude() const {
    if (watch_) watch_->conclude();
}

StopCause NanStops::take_stop(core::OsThreadId thread) { return std::move(due_[thread]); }

}  // namespace pycudadbg::gdb
