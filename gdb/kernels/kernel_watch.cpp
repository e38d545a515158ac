#include "gdb/kernels/kernel_watch.hpp"

#include <algorithm>

#include "core/binary/function_name.hpp"
#include "core/cuda/blame_text.hpp"
#include "gdb/mi/cuda.hpp"

namespace pycudadbg::gdb {
namespace {

std::map<int, std::string> kernel_conditions_in(const Breakpoints& breakpoints) {
    std::map<int, std::string> conditions;
    for (const auto& [number, breakpoint] : breakpoints.all()) {
        if (may_be_in_kernel(breakpoint)) conditions[number] = breakpoint.location.condition;
    }
    return conditions;
}

std::string kernel_named_in(const core::RuntimeReport& report) {
    const auto fields = report.fields_of(report.as<protocol::KernelMet>()->symbol);
    return fields.empty() ? "" : fields.front();
}

void answer_with(const core::RuntimeReport& report, const protocol::KernelVerdict& verdict) {
    report.answer(std::vector{std::string(core::bytes_of(verdict))});
}

std::uint64_t threads_in(const core::KernelIdentity& launch) {
    return call_log::volume_of(launch.grid.value()) * call_log::volume_of(launch.block.value());
}

}  // namespace

KernelWatch::KernelWatch(const CompiledConditions::Parts& parts, core::ProcessId pid, const core::Libraries& libraries,
                         const core::UserCode& user_code)
    : parts_(parts),
      libraries_(libraries),
      user_code_(user_code),
      registry_(pid, libraries, user_code),
      conditions_(parts),
      synced_(kernel_conditions_in(parts.breakpoints)) {}

void KernelWatch::debug_kernels(bool blocks_launches) {
    debugs_kernels_ = true;
    blocks_launches_ = blocks_launches;
    conditions_.enable();
}

bool KernelWatch::take(core::RuntimeReport& report, bool may_wait) {
    if (report.is<protocol::KernelMet>()) {
        if (const auto verdict = judge(report)) {
            answer_with(report, *verdict);
        } else if (may_wait) {
            waiting_.push_back(std::move(report));
        } else {
            void_verdicts();
        }
        return true;
    }
    if (const auto* module = report.as<protocol::ModuleLoaded>()) {
        module->image != 0 ? registry_.add(module->handle, core::Address{module->image})
                           : registry_.add(module->handle, report.library);
    } else if (const auto* unloaded = report.as<protocol::ModuleUnloaded>()) {
        registry_.remove(unloaded->handle);
    } else if (report.is<protocol::CallLogOffered>()) {
        accept_call_log(report);
    } else if (const auto* freed = report.as<protocol::GraphInputFreed>(); freed != nullptr && call_log_) {
        if (const auto finding = freed_inputs_.for_report(*freed, *call_log_, user_code_)) parts_.listener(*finding);
    } else {
        take_note_of(report);
        return false;
    }
    report.answer(protocol::Answer::proceed);
    return true;
}

void KernelWatch::take_note_of(const core::RuntimeReport& report) {
    has_fault_ = has_fault_ || report.is<protocol::GpuFaulted>();
    if (const auto* copy = report.as<protocol::CopyLoaded>()) {
        conditions_.on_loaded(copy->copy, copy->result);
        if (copy->result != 0) void_verdicts();
    }
    const auto* error = report.as<protocol::CudaError>();
    if (error != nullptr && error->result == call_log::cuda_out_of_resources &&
        !std::exchange(has_explained_failed_launch_, true)) {
        if (const auto finding = explain_lack_of_resources(libraries_.loaded(), user_code_)) parts_.listener(*finding);
    }
}

void KernelWatch::tell_of_unseen_fault() const {
    parts_.listener(core::warning("cuda.fault-unseen", "the GPU has faulted, but cuda-gdb could not attach to it",
                                  "`pycudadbg catch` reads a fault with no debugger; a debug build can be stopped in"));
    const core::Attribution launches = call_log_ ? core::attribute(*call_log_, user_code_, {}) : core::Attribution{};
    if (!launches.candidates.empty())
        parts_.listener(core::Message{"The GPU had stopped at one of these launches:\n" +
                                      core::list_candidates(launches, {.folder = user_code_.project()})});
}

void KernelWatch::accept_call_log(const core::RuntimeReport& offer) {
    using Errors = call_log::Settings::Errors;
    // The driver does not wait at a fault if it is to write a core.
    call_log::Settings settings{
        .records_launches = true,
        .records_blocks = records_blocks_,
        .blocks_launches = blocks_launches_,
        .debugs_kernels = debugs_kernels_,
        .reported_errors = parts_.breakpoints.filters().cuda_errors ? Errors::all : Errors::faults,
        .disarms_gpu_cores = debugs_kernels_};
    conditions_.copy_path_prefix().native().copy(settings.copy_path_prefix.data(),
                                                 settings.copy_path_prefix.size() - 1);
    call_log_ = core::CallLogReader::accept(offer, settings, parts_.listener);
    if (!call_log_) return;
    conditions_.traps().share(call_log_->raw().condition_traps);
    set_gpu_debugger(has_gpu_debugger_);
    choose_launches_to_block(true);
    if (!synced_.empty()) void_verdicts();
    conditions_.traps().sync();
}

std::optional<protocol::KernelVerdict> KernelWatch::judge(const core::RuntimeReport& report) {
    const auto& launch = *report.as<protocol::KernelMet>();
    const std::string kernel = kernel_named_in(report);
    const auto files = registry_.find(launch.module, kernel, launch.architecture);
    const bool has_one_file = files.size() == 1;
    protocol::KernelVerdict verdict{
        .is_glue = is_glue({launch.launcher}) && std::ranges::none_of(files, &core::DeviceFile::is_debuggable),
        .can_be_copied = has_one_file && files[0]->has_recipe()};
    bool has_compiled_condition = false;
    for (const auto& [number, unchanged] : parts_.breakpoints.all()) {
        const auto has_it = [&, &location = unchanged.location](const core::DeviceFilePointer& file) {
            return find_places(location, *file, launch.architecture).kernels.contains(kernel);
        };
        if (!may_be_in_kernel(unchanged)) continue;
        const bool is_in_file = std::ranges::any_of(files, has_it);
        if (!is_in_file && !names_kernel(unchanged.location, kernel)) continue;
        Breakpoint& breakpoint = parts_.breakpoints.at(number);
        breakpoint.binding = Breakpoint::Binding::device;
        if (conditions_.is_for_copies(breakpoint) && (!is_in_file || !has_one_file))
            conditions_.leave_to_debugger(
                breakpoint, is_in_file ? "several modules have a kernel of that name" : "its kernel has no debug info");
        if (conditions_.is_for_copies(breakpoint)) {
            has_compiled_condition = true;
            continue;
        }
        verdict.needs_debugger = true;
        if (!breakpoint.location.condition.empty()) conditions_.tell_of_cost(breakpoint, launch.threads);
    }
    if (!has_compiled_condition) return verdict;
    const auto* copy = conditions_.copy_of(files[0], launch.architecture);
    if (copy == nullptr && !conditions_.is_ready(files[0], launch.architecture)) return std::nullopt;
    if (copy != nullptr && copy->kernels.contains(kernel)) verdict.copy = copy->number;
    return verdict;
}

void KernelWatch::advance() {
    for (; !waiting_.empty(); waiting_.pop_front()) {
        const core::RuntimeReport& report = waiting_.front();
        const auto& launch = *report.as<protocol::KernelMet>();
        auto verdict = judge(report);
        for (; !verdict; verdict = judge(report)) {
            const auto file = registry_.find(launch.module, kernel_named_in(report), launch.architecture).at(0);
            for (const auto& [number, refusal] : conditions_.compile(file, launch.architecture))
                parts_.listener(core::as_warning(refusal));
            void_verdicts();  // Other kernels may hold one that is now left to cuda-gdb.
        }
        answer_with(report, *verdict);
    }
}

// A library with no kernels of its own, as Triton's launcher, may be launching the user's.
bool KernelWatch::is_glue(core::Address launcher) {
    const auto library = libraries_.at(launcher);
    if (!library) return false;
    const auto [verdict, is_new] = is_glue_.try_emplace(library);
    if (is_new) verdict->second = library->has_fat_binary() && !user_code_.owns(*library);
    return verdict->second;
}

void KernelWatch::on_library_opened(const core::Library& library) {
    if (!debugs_kernels_ || !registry_.is_searched(library) || library.device_code() != core::DeviceCode::debuggable)
        return;
    for (const auto& [number, breakpoint] : parts_.breakpoints.all()) {
        if (may_be_in_kernel(breakpoint) && library.is_device_line(breakpoint.location.file, breakpoint.location.line))
            parts_.breakpoints.at(number).binding = Breakpoint::Binding::device;
    }
}

void KernelWatch::sync(const std::map<int, core::KernelIdentity>& running) {
    for (const auto& [number, condition] : kernel_conditions_in(parts_.breakpoints)) {
        const Breakpoint& breakpoint = parts_.breakpoints.at(number);
        const bool is_new = !synced_.contains(number) || synced_.at(number) != condition;
        if (is_new && conditions_.is_for_copies(breakpoint)) check_condition(breakpoint, running);
    }
    refresh();
}

void KernelWatch::refresh() {
    auto conditions = kernel_conditions_in(parts_.breakpoints);
    if (conditions == synced_) return;
    synced_ = std::move(conditions);
    for (const auto& library : libraries_.loaded()) on_library_opened(*library);
    conditions_.traps().sync();
    void_verdicts();
}

// One file is enough to refuse it now. The rest are compiled when their kernels are launched.
void KernelWatch::check_condition(const Breakpoint& breakpoint, const std::map<int, core::KernelIdentity>& running) {
    auto files = registry_.loaded();
    std::ranges::move(registry_.in_libraries(), std::back_inserter(files));
    const auto holder = std::ranges::find_if(files, [&](const core::DeviceFilePointer& file) {
        return !find_places(breakpoint.location, *file, gpu()).kernels.empty();
    });
    if (holder == files.end()) return;
    auto refusals = conditions_.compile(*holder, gpu());
    auto own = refusals.extract(breakpoint.number);
    for (const auto& [number, refusal] : refusals) parts_.listener(core::as_warning(refusal));
    if (own) throw core::RequestError(std::move(own.mapped()));

    parts_.breakpoints.at(breakpoint.number).binding = Breakpoint::Binding::device;
    conditions_.tell_of_fallback(breakpoint);
    if (!running.empty()) conditions_.leave_to_debugger_for_now(breakpoint);
    const auto kernels = find_places(breakpoint.location, **holder, gpu()).kernels;
    for (const auto& [id, launch] : running) {
        const auto is_it = [&, &name = launch.name](const std::string& symbol) {
            return core::short_symbol_name(symbol) == name;
        };
        if (std::ranges::any_of(kernels, is_it)) conditions_.tell_of_cost(breakpoint, threads_in(launch));
    }
}

void KernelWatch::void_verdicts() {
    if (call_log_) ++call_log_->raw().verdict_epoch;
}

bool KernelWatch::may_stop_in_kernel() const {
    return std::ranges::any_of(parts_.breakpoints.all(), [](const auto& entry) {
        const Breakpoint::Binding binding = entry.second.binding;
        return may_be_in_kernel(entry.second) &&
               (binding == Breakpoint::Binding::none || binding == Breakpoint::Binding::device);
    });
}

bool KernelWatch::has_breakpoint_in_kernel() const {
    return std::ranges::any_of(parts_.breakpoints.all(), [](const auto& entry) {
        return may_be_in_kernel(entry.second) && entry.second.binding == Breakpoint::Binding::device;
    });
}

bool KernelWatch::has_users_kernels() const {
    return std::ranges::any_of(libraries_.loaded(), [this](const core::LibraryPointer& library) {
        return library->has_fat_binary() && user_code_.owns(*library);
    });
}

void KernelWatch::set_gpu_debugger(bool is_there) {
    has_gpu_debugger_ = is_there;
    if (!call_log_) return;
    call_log_->raw().has_gpu_debugger = is_there;
    call_log_->raw().is_debugger_ready = false;
}

void KernelWatch::hold_launches(bool is_wanted) const {
    if (call_log_) call_log_->raw().holds_launches = is_wanted;
}

void KernelWatch::set_debugger_ready() const {
    if (call_log_) call_log_->raw().is_debugger_ready = true;
}

void KernelWatch::choose_launches_to_block(bool is_stepping) const {
    if (!call_log_) return;
    call_log_->raw().blocks_glue_kernels =
        is_stepping || std::ranges::any_of(parts_.breakpoints.all(), [](const auto& entry) {
            return entry.second.enabled && !is_python_file(entry.second.location.file);
        });
}

std::uint64_t KernelWatch::count_debugged_launches() const {
    return call_log_ ? call_log_->raw().debugged_launches_begun.load() : 0;
}

std::uint64_t KernelWatch::count_ends() const {
    return call_log_ ? call_log_->raw().waits_ended + call_log_->raw().debugged_launches_ended : 0;
}

bool KernelWatch::needs_gpu_debugger() {
    return conditions_.traps().waiting_warp() ||
           (call_log_ && call_log_->raw().debugged_launches_ended != count_debugged_launches());
}

}  // namespace pycudadbg::gdb
