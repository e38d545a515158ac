// How an Attachment opens a core file, and finds the stop that it holds.

#include <fmt/core.h>

#include <cstring>

#include "core/crash/evidence_folder.hpp"
#include "core/cuda/gpu_core.hpp"
#include "core/util/text.hpp"
#include "gdb/target/attachment.hpp"

namespace pycudadbg::gdb {
namespace {

void require_opened(const Reply& reply, const core::Path& file, const MiClient& debugger) {
    if (!reply.error) return;
    throw core::FatalError(
        core::error("core.unreadable",
                    fmt::format("{} cannot read {}: {}", debugger.program().path.filename().string(), file.string(),
                                core::replace_all(*reply.error, "\n", " ")),
                    "check that the file is whole; a GPU core file needs a cuda-gdb that is no older "
                    "than the driver that wrote it"));
}

}  // namespace

void Attachment::open_core(EvidencePointer evidence) {
    process_.evidence = std::move(evidence);
    if (const core::CoreFile* file = process_.target.host_core()) return open_host_core(*file);
    open_gpu_core(process_.target.gpu_core());
}

void Attachment::open_host_core(const core::CoreFile& file) {
    require_opened(debugger_->try_console("core-file " + context_.folder.plain_name_for(file.path()).string()),
                   file.path(), *debugger_);
    for (const auto& library : file.libraries()) process_.libraries.insert(library.file, library.load_bias);
    meet_libraries();
    selection_.start_at(threads_.all().at(0), std::nullopt);
    if (file.signal() == 0) return announce({StopReason::interrupt, {}, {}, "the core file was taken as it ran"});
    announce({StopReason::signal, {}, core::signal_name(file.signal()), strsignal(file.signal())});
}

void Attachment::open_gpu_core(const core::Path& file) {
    core::KernelFault fault = core::read_gpu_core(file);
    require_opened(debugger_->try_console("target cudacore " + context_.folder.plain_name_for(file).string()), file,
                   *debugger_);
    meet_libraries();
    const auto focus = gpu_thread_in(debugger_->execute("-cuda-focus-query kernel block thread").results);
    const auto& evidence = process_.evidence;
    auto blame = std::make_shared<core::Blame>(evidence ? evidence->incident.blame : core::blame_without_record(fault));
    if (evidence) {
        fault.place = evidence->incident.gpu;
        stacks_.use_sources_kept_in(evidence->incident.evidence);
        core::use_kept_sources(evidence->incident.evidence, fault.stack);
    }
    selection_.start_at_fault(ThreadNumber{1}, focus, fault, *blame);
    // An assert is where the thread is, in a function with no lines.
    if (!fault.stack.frames.empty() && fault.stack.frames.front().line > 0)
        selection_.blame(fault.stack.frames.front());
    announce({fault.signal.empty() ? StopReason::interrupt : StopReason::cuda_fault,
              {},
              fault.signal,
              fault.detail,
              std::move(blame)});
}

}  // namespace pycudadbg::gdb
