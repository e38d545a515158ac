#include "gdb/control/loader_plan.hpp"

namespace pycudadbg::gdb {

// The loader calls it once a library is mapped, before its constructors run, and again after one is unmapped.
void LoaderPlan::watch() {
    const auto hook = libraries_.find_export("_dl_debug_state");
    if (!hook) return;
    symbols_.load_unwind_table(libraries_.at(*hook));
    try {
        breakpoint_ = parts_.debugger.insert_breakpoint(*hook);
    } catch (const core::RequestError&) {
        // Another user's process can be looked at though it cannot be written to, and then has no breakpoints at all.
        if (parts_.debugger.is_lost()) throw;
    }
}

std::optional<Verdict> LoaderPlan::explain(const Stop& stop) {
    if (std::exchange(is_greeting_driver_, false) && stop.kind == Stop::Kind::step_ended) return GoOn{};
    if (stop.kind != Stop::Kind::breakpoint || stop.breakpoint != breakpoint_) return std::nullopt;
    for (const auto& library : libraries_.forget_unmapped()) symbols_.library_closed(library);
    auto answer = protocol::Answer::proceed;
    for (const auto& library : libraries_.discover()) {
        answer = std::max(answer, symbols_.library_opened(library));
        if (library->is_gpu_driver()) parts_.sites.look_again();
    }
    parts_.resolvers.sync();
    // cuda-gdb greets the driver at the stop after the one that loaded its symbols.
    is_greeting_driver_ = answer == protocol::Answer::stop_twice;
    return is_greeting_driver_ ? Verdict(Motion{.command = "-exec-step-instruction", .is_aside = true}) : GoOn{};
}

}  // namespace pycudadbg::gdb
