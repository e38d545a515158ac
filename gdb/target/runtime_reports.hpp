#pragma once

#include "gdb/control/runtime_plan.hpp"
#include "gdb/target/process_parts.hpp"

namespace pycudadbg::gdb {

// Answers the runtime of a process that has a debugger. It is called from the event loop's callbacks, so it only takes
// note: if the debugger has work to do, the answer is to trap.
class RuntimeReports {
public:
    struct Parts {
        const PlanParts& plans;
        ProcessParts& process;
        Symbols& symbols;
        RuntimePlan& runtime_plan;
    };

    explicit RuntimeReports(const Parts& parts) : parts_(parts) {}

    // While it `is_serving_user`, an error is the expression's, and no stop.
    void answer(const core::RuntimeReport& report, bool is_serving_user);
    // The next answer is at least this.
    void owe(protocol::Answer answer) { owed_ = answer; }

private:
    protocol::Answer answer_to(const core::RuntimeReport& report, bool is_serving_user);
    protocol::Answer on_library_opened(const core::Path& path, std::uint64_t load_bias);
    protocol::Answer on_library_closed(std::uint64_t load_bias);
    protocol::Answer on_device_code(const core::RuntimeReport& report);
    protocol::Answer on_cuda_error(core::OsThreadId thread, const protocol::CudaError& error, bool may_stop);
    protocol::Answer on_sanitizer_error(core::OsThreadId thread, core::Address crash);
    void wait_for_stepped_thread() const;

    Parts parts_;
    protocol::Answer owed_ = protocol::Answer::proceed;
};

// Whether the user is to have a stop at that call. A fault counts only if it was not caught on the GPU.
bool is_stop(const protocol::CudaError& error, const ExceptionFilters& filters, const ProcessParts& process);

}  // namespace pycudadbg::gdb
