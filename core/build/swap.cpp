#include "core/build/swap.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/build/project.hpp"
#include "core/text.hpp"
#include "runtime/protocol.hpp"

namespace pycudadbg::core {

Swap::Swap(BuildRequest request, bool rebuilds, PrivateFolder& folder, BuildListener listener)
    : request_(std::move(request)),
      listener_(std::move(listener)),
      store_(request_.project, request_.python),
      in_use_(store_.use_current()) {
    if (rebuilds) {
        if (std::exchange(in_use_, std::nullopt) || may_have_extensions(request_.project))
            update_project(request_, listener_);
        in_use_ = store_.use_current();
        try {
            store_.create();
        } catch (const std::filesystem::filesystem_error& problem) {
            throw Failure(cannot_write(problem));
        }
        // Only there: what torch.compile and Triton build goes into caches that release runs use.
        run_time_shims_.emplace(folder, ShimSettings{.project = request_.project, .within = store_.torch_extensions()});
    }
    announce();
}

void Swap::inject_into(Environment& environment) const {
    if (in_use_) environment.set(protocol::modules_variable, in_use_->build.modules);
    if (!run_time_shims_) return;
    environment.set("TORCH_EXTENSIONS_DIR", store_.torch_extensions());
    run_time_shims_->inject_into(environment);
}

void Swap::report_run_time_builds() {
    if (!run_time_shims_) return;
    for (const JournalEntry& entry : run_time_shims_->take_new_entries()) {
        if (entry.kind == JournalEntry::Kind::refused) listener_(run_time_shims_->refusal(entry.source, entry.text));
        if (entry.kind == JournalEntry::Kind::started) {
            listener_(Message{fmt::format("Compiling {} for debugging\n", run_time_shims_->name_of(entry.source))});
        }
    }
}

void Swap::announce() {
    if (!in_use_) {
        if (const auto other = store_.build_of_another_interpreter(); other && !run_time_shims_) listener_(*other);
    } else if (in_use_->build.names.empty()) {
        in_use_.reset();
    } else if (const auto stale = staleness_of(in_use_->build, request_.project)) {
        listener_(*stale);
        in_use_.reset();
    } else {
        listener_(Message{fmt::format("Using the debug build of {}\n", first_few(in_use_->build.names))});
    }
}

}  // namespace pycudadbg::core
