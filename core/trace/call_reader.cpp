#include "core/trace/call_reader.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "core/binary/function_name.hpp"
#include "core/process/proc.hpp"

namespace pycudadbg::core {
namespace {

// A program that makes code without end has its further calls counted with no line or kernel.
constexpr std::size_t most_sites = 100'000;

}  // namespace

CostRow* CallSites::find(const CallLogReader& shared, const call_log::Call& call, const Path& folder) {
    CallSite site{
        shared.entry_point_name(call.entry_point), runtime_calls_.among(shared, call.callers, folder), {}, {}};
    const auto matches = [&](const std::string& glob) {
        return fnmatch(glob.c_str(), site.name.c_str(), 0) == 0 ||
               fnmatch(glob.c_str(), site.runtime_call.c_str(), 0) == 0;
    };
    if (!globs_.empty() && std::ranges::none_of(globs_, matches)) return nullptr;

    site.line = line_in(shared.python_stack(call.stack));
    if (site.name.starts_with("cuLaunch")) site.kernel = demangle(shared.interned(call.text).value_or(""));
    const auto key = [&] {
        return std::tuple(site.name, site.runtime_call, site.kernel, site.line.file.native(), site.line.line);
    };
    if (sites_.size() >= most_sites && !sites_.contains(key())) site = {site.name, site.runtime_call, {}, {}};
    return &sites_.try_emplace(key(), CostRow{site, {}}).first->second;
}

Frame CallSites::line_in(Stack stack) const { return users_frame(user_code_.marked(std::move(stack))); }

std::vector<CostRow> CallSites::all() const {
    std::vector<CostRow> rows;
    rows.reserve(sites_.size());
    for (const auto& entry : sites_) rows.push_back(entry.second);
    return rows;
}

CallReader::CallReader(std::shared_ptr<CallLogReader> shared, CallSites& sites, std::uint64_t start_ns)
    : shared_(std::move(shared)),
      sites_(sites),
      start_ns_(start_ns),
      folder_(link_target(proc_path(shared_->pid(), "cwd"))) {}

std::size_t CallReader::Hash::operator()(const Key& key) const noexcept {
    std::size_t hash = key.entry_point;
    for (const call_log::InternId interned : {key.stack, key.callers, key.text})
        hash = hash * 1'000'003 + static_cast<std::size_t>(interned);
    return hash;
}

void CallReader::read(const Sink& sink, bool is_last_time) {
    constexpr std::uint64_t calls_between_updates = 256;
    call_log::CallLog& log = shared_->raw();
    const std::uint64_t end = std::min(log.calls.head.load(), next_ + decltype(log.calls)::size);
    for (; next_ < end; ++next_) {
        if (const auto call = copy_from(log.calls, next_)) {
            take(*call, sink);
        } else if (is_last_time) {
            ++torn_;
        } else {
            break;
        }
        if (next_ % calls_between_updates == 0) log.calls_read = next_;
    }
    log.calls_read = next_;
}

void CallReader::take(const call_log::Call& call, const Sink& sink) {
    if (known_.size() > most_sites) known_.clear();
    const auto [known, is_new] = known_.try_emplace({call.entry_point, call.stack, call.callers, call.text});
    if (is_new) known->second = sites_.find(*shared_, call, folder_);
    CostRow* row = known->second;
    if (row == nullptr) return;
    const bool is_error = call.result != 0 && call.result != call_log::cuda_not_ready;
    row->cost.add({1, is_error ? 1U : 0U, call.duration_ns, call.duration_ns});
    if (!sink) return;

    const auto& entry_points = shared_->raw().entry_points;
    const bool is_decoded =
        call.entry_point < entry_points.size() && !entry_points[call.entry_point].has_narrow_arguments;
    const CallSite& site = row->site;
    const std::string text =
        site.kernel.empty() ? shared_->interned(call.text).value_or("") : short_function_name(site.kernel);
    sink({shared_->pid(), site, call, call.start_ns - start_ns_,
          is_decoded ? describe_arguments(site.name, call, text) : ""});
}

}  // namespace pycudadbg::core
