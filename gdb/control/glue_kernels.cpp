#include "gdb/control/glue_kernels.hpp"

#include <algorithm>

namespace pycudadbg::gdb {

// A library with no kernels of its own, as Triton's launcher, may be launching the user's.
bool GlueKernels::are_launched_from(core::Address code) {
    const auto library = libraries_.at(code);
    if (!library) return false;
    const auto [verdict, is_new] = verdicts_.try_emplace(library);
    if (is_new) verdict->second = !user_code_.owns(*library) && library->device_code() == core::DeviceCode::optimized;
    return verdict->second;
}

void GlueKernels::choose_launches_to_block(bool is_stepping) const {
    if (!call_log_) return;
    call_log_->raw().blocks_glue_kernels =
        is_stepping || std::ranges::any_of(breakpoints_.all(), [](const auto& entry) {
            return entry.second.enabled && !is_python_file(entry.second.location.file);
        });
}

}  // namespace pycudadbg::gdb
