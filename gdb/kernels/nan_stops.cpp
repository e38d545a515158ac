#include "gdb/kernels/nan_stops.hpp"

#include "core/numbers/check_setup.hpp"
#include "core/numbers/nan_watch.hpp"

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
        due_[report.thread] = {.reason = StopReason::bad_number,
                               .detail = core::headline_of(found->birth),
                               .bad_number = std::make_shared<core::BadNumber>(std::move(*found))};
        return false;
    }
    report.answer(protocol::Answer::proceed);
    return true;
}

StopCause NanStops::take_stop(core::OsThreadId thread) { return std::move(due_[thread]); }

}  // namespace pycudadbg::gdb
