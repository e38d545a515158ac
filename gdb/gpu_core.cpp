#include "gdb/gpu_core.hpp"

namespace pycudadbg::gdb {

core::KernelFault read_gpu_core(const core::Path& file, JobOptions options, const core::FindingSink& report) {
    core::KernelFault fault;
    core::EventLoop loop;
    options.program = PostMortem{.subject = {nullptr, file}};
    Job job(loop, std::move(options), [&](const Event& event) {
        if (const auto* finding = std::get_if<core::Finding>(&event)) report(*finding);
        if (const auto* stopped = std::get_if<Stopped>(&event)) {
            fault = {.signal = stopped->signal, .detail = stopped->detail, .stack = stopped->view.stack};
            if (const auto& gpu = stopped->view.gpu) fault.place = {gpu->block, gpu->thread};
        }
    });
    job.start();
    fault.kernel = job.session().kernel();
    return fault;
}

}  // namespace pycudadbg::gdb
