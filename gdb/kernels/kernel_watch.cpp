#include "gdb/kernels/kernel_watch.hpp"

#include <algorithm>

#include "core/binary/function_name.hpp"
#include "core/cuda/blame_text.hpp"
#include "core/numbers/check_setup.hpp"
#include "core/util/python_text.hpp"
#include "core/util/text.hpp"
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

// The debugger finds any other line by itself.
void note_device_lines(Breakpoint& breakpoint, const DevicePlaces& places, const core::DeviceModule& module) {
    for (const core::SourceLine& place : places.lines) {
        if (is_python_file(place.file) && !place.starts_function)
            breakpoint.device_lines.emplace(module.spelling_of(place.file), place.line);
    }
}

bool is_running(const std::string& symbol, const std::map<int, core::KernelIdentity>& running) {
    return std::ranges::any_of(running,
                               [&](const auto& entry) { return core::names_function(entry.second.name, symbol); });
}

}  // namespace

KernelWatch::KernelWatch(const CompiledConditions::Parts& parts, core::ProcessId pid, const core::Libraries& libraries,
                         const core::UserCode& user_code, JitContext& jit)
    : parts_(parts),
      libraries_(libraries),
      user_code_(user_code),
      registry_(pid, libraries, user_code),
      jit_(jit),
      conditions_(parts, pid, libraries),
      orders_({jit, parts.breakpoints, parts.listener, user_code, libraries, conditions_, pid}),
      forms_(orders_, conditions_, parts.listener),
      nan_stops_({parts.breakpoints, user_code, jit.notes, registry_, parts.listener}),
      synced_(kernel_conditions_in(parts.breakpoints)) {}

void KernelWatch::debug_kernels(bool blocks_launches) {
    debugs_kernels_ = true;
    blocks_launches_ = blocks_launches;
    conditions_.enable();
    orders_.enable();
}

void KernelWatch::follow_replay(const core::Replay& replay) {
    origin_ = &replay.origin();
    registry_.expect(replay.rebuilt_file());
    if (!replay.is_rebuilt()) jit_.notes.add_triton_kernel(replay.capture().launch.triton_kernel);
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
    if (report.is<protocol::JitAsks>()) {
        answer_of_jit(report);
        return true;
    }
    if (report.is<protocol::KernelToCheck, protocol::OperationsLogged>()) return nan_stops_.take(report);
    if (report.is<protocol::JitOffered>()) {
        report.answer(nan_stops_.is_enabled() ? protocol::Answer::check_operations : protocol::Answer::proceed);
        return true;
    }
    if (const auto* module = report.as<protocol::ModuleLoaded>()) {
        const auto find_recipe = [&](std::string_view image) { return jit_.notes.recipe_for(report.thread, image); };
        module->image != 0 ? registry_.add(module->handle, core::Address{module->image}, find_recipe)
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

void KernelWatch::answer_of_jit(const core::RuntimeReport& report) {
    const auto question = report.fields_of(report.as<protocol::JitAsks>()->question);
    const bool was_timing = orders_.is_timing(report.thread);
    jit_.notes.take(report, question);
    const auto answer = orders_.answer(report.thread, question);
    if (was_timing != orders_.is_timing(report.thread)) void_verdicts();
    report.answer(answer);
}

void KernelWatch::take_note_of(const core::RuntimeReport& report) {
    has_fault_ = has_fault_ || report.is<protocol::GpuFaulted>();
    if (const auto* copy = report.as<protocol::CopyLoaded>()) {
        conditions_.on_loaded(copy->copy, copy->result);
        forms_.on_loaded(copy->copy, copy->result);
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
    call_log_ = core::CallLogReader::accept(offer, nan_stops_.is_enabled() ? core::with_checks(settings) : settings,
                                            parts_.listener);
    if (!call_log_) return;
    if (nan_stops_.is_enabled()) nan_stops_.watch(*call_log_);
    if (origin_ != nullptr) call_log_->stand_for(*origin_);
    conditions_.traps().share(call_log_->raw().condition_traps);
    set_gpu_debugger(has_gpu_debugger_);
    choose_launches_to_block(true);
    if (!synced_.empty() || jit_.builds_all || orders_.is_stepping_in()) void_verdicts();
    conditions_.traps().sync();
}

std::optional<protocol::KernelVerdict> KernelWatch::judge(const core::RuntimeReport& report) {
    const auto& launch = *report.as<protocol::KernelMet>();
    const std::string kernel = kernel_named_in(report);
    protocol::KernelVerdict verdict;
    const auto found = files_for(launch, kernel, verdict.copy);
    if (!found) return std::nullopt;
    const Files& files = *found;
    const bool has_one_file = files.size() == 1;
    verdict.is_glue = is_glue({launch.launcher}) && verdict.copy == 0 &&
                      std::ranges::none_of(files, &core::DeviceFile::is_debuggable);
    const bool is_debug =
        std::ranges::any_of(files, [&](const auto& file) { return is_debug_form(*file, kernel, launch.architecture); });
    verdict.can_be_copied = has_one_file && (files[0]->has_recipe() || files[0]->nvrtc_recipe() != nullptr ||
                                             (is_debug && !files[0]->library()));
    if (orders_.is_timing(report.thread) && !is_debug) {
        if (orders_.is_debugged(kernel)) orders_.tell_of_passed_autotuning(kernel);
        return verdict;
    }
    if (orders_.is_stepping_in() && has_gpu_debugger_) note_start_of(kernel, files, launch.architecture, verdict);
    bool has_compiled_condition = false;
    for (const auto& [number, unchanged] : parts_.breakpoints.all()) {
        if (!may_be_in_kernel(unchanged)) continue;
        Breakpoint& breakpoint = parts_.breakpoints.at(number);
        const bool is_in_file = is_in(breakpoint, files, kernel, launch.architecture);
        if (!is_debug) orders_.tell_of_optimized_launch(breakpoint, kernel, is_in_file);
        if (!is_in_file && !names_kernel(breakpoint.location, kernel)) continue;
        breakpoint.binding = Breakpoint::Binding::device;
        if (!is_debug && names_kernel(breakpoint.location, kernel) && core::contains(core::demangle(kernel), "<"))
            breakpoint.kernel_symbols.insert(kernel);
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

std::optional<KernelWatch::Files> KernelWatch::files_for(const protocol::KernelMet& launch, const std::string& kernel,
                                                         std::uint32_t& copy) {
    Files files = registry_.find(launch.module, kernel, launch.architecture);
    if (files.size() != 1 || !forms_.is_wanted(files[0], kernel)) return files;
    if (!forms_.has_tried(files[0])) return std::nullopt;
    const DebugForms::Form* form = forms_.of(files[0]);
    if (form == nullptr) return files;
    copy = form->copy;
    return Files{form->file};
}

bool KernelWatch::is_in(Breakpoint& breakpoint, const Files& files, const std::string& kernel, int gpu) {
    bool is_in_any = false;
    for (const core::DeviceFilePointer& file : files) {
        const DevicePlaces places = find_places(breakpoint, *file, gpu);
        if (!places.kernels.contains(kernel)) continue;
        note_device_lines(breakpoint, places, file->part_for(gpu).module);
        is_in_any = true;
    }
    return is_in_any;
}

// Triton's own debug info is not to be trusted.
bool KernelWatch::is_debug_form(const core::DeviceFile& file, const std::string& kernel, int gpu) const {
    const core::DeviceModule& module = file.part_for(gpu).module;
    const auto definition = module.definition_of(kernel);
    return definition && (!jit_.notes.triton_kernels().has(kernel) ||
                          module.spelling_of(definition->file).starts_with(core::debug_form_prefix));
}

void KernelWatch::note_start_of(const std::string& kernel, const Files& files, int gpu,
                                protocol::KernelVerdict& verdict) {
    for (const core::DeviceFilePointer& file : files) {
        const core::DeviceModule& module = file->part_for(gpu).module;
        const bool is_in_users_library = file->library() && user_code_.owns(*file->library());
        const auto is_users = [&](const core::Path& source) {
            if (is_python_file(source)) return user_code_.owns_python(source, libraries_);
            return is_in_users_library ? user_code_.owns_source_in_library(source) : user_code_.owns_source(source);
        };
        if (std::ranges::none_of(module.sources_of(kernel), is_users)) continue;
        verdict.needs_debugger = verdict.is_stepped_into = true;
        // Numba has not stored the arguments by where the debugger would stop.
        const auto definition = module.definition_of(kernel);
        const bool is_python = definition && is_python_kernel(*file, {&*definition, 1});
        const int line = is_python ? core::first_statement_in_function(definition->file, definition->line) : 0;
        kernel_starts_.insert(line > 0 ? source_line_for_mi(module.spelling_of(definition->file), line)
                                       : kernel_for_mi(core::short_symbol_name(kernel)));
    }
}

void KernelWatch::set_stepping_in(bool is_stepping_in) {
    if (orders_.is_stepping_in() == is_stepping_in) return;
    orders_.set_stepping_in(is_stepping_in);
    kernel_starts_.clear();
    launching_threads_.clear();
    void_verdicts();
}

// During a step the debugger is never taken to be ready, so that every such launch is reported.
void KernelWatch::note_due_launch(core::OsThreadId thread) {
    if (orders_.is_stepping_in()) {
        launching_threads_.insert(thread);
    } else if (call_log_) {
        call_log_->raw().is_debugger_ready = true;
    }
}

void KernelWatch::advance() {
    for (; !waiting_.empty(); waiting_.pop_front()) {
        const core::RuntimeReport& report = waiting_.front();
        auto verdict = judge(report);
        for (; !verdict; verdict = judge(report)) compile_for(report);
        answer_with(report, *verdict);
    }
}

void KernelWatch::compile_for(const core::RuntimeReport& report) {
    const auto& launch = *report.as<protocol::KernelMet>();
    const std::string kernel = kernel_named_in(report);
    std::uint32_t copy = 0;
    const auto files = files_for(launch, kernel, copy);
    if (!files)
        return forms_.compile(registry_.find(launch.module, kernel, launch.architecture).at(0), kernel,
                              launch.architecture);
    for (const auto& [number, refusal] : conditions_.compile(files->at(0), launch.architecture))
        parts_.listener(core::as_warning(refusal));
    void_verdicts();  // Other kernels may hold one that is now left to cuda-gdb.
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
        Breakpoint& breakpoint = parts_.breakpoints.at(number);
        if (synced_.contains(number) && synced_.at(number) == condition) continue;
        bind_in_running(breakpoint, running);
        if (conditions_.is_for_copies(breakpoint)) check_condition(breakpoint, running);
    }
    refresh();
}

// Its debug form alone, if it has one: that is the one that is running, unless it is being timed.
void KernelWatch::bind_in_running(Breakpoint& breakpoint, const std::map<int, core::KernelIdentity>& running) {
    if (running.empty() || !is_python_file(breakpoint.location.file)) return;
    for (const bool must_be_debug : {true, false}) {
        for (const core::DeviceFilePointer& file : known_files()) {
            const DevicePlaces places = find_places(breakpoint, *file, gpu());
            const auto is_it = [&](const std::string& kernel) {
                return is_running(kernel, running) && (!must_be_debug || is_debug_form(*file, kernel, gpu()));
            };
            if (std::ranges::none_of(places.kernels, is_it)) continue;
            note_device_lines(breakpoint, places, file->part_for(gpu()).module);
            breakpoint.binding = Breakpoint::Binding::device;
        }
        if (!breakpoint.device_lines.empty()) return;
    }
}

KernelWatch::Files KernelWatch::known_files() {
    Files files = forms_.all();
    std::ranges::copy_if(registry_.loaded(), std::back_inserter(files),
                         [](const auto& file) { return file->nvrtc_recipe() == nullptr; });
    return files;
}

void KernelWatch::refresh() {
    auto conditions = kernel_conditions_in(parts_.breakpoints);
    if (conditions == synced_) return;
    synced_ = std::move(conditions);
    for (const auto& library : libraries_.loaded()) on_library_opened(*library);
    orders_.review();
    conditions_.traps().sync();
    void_verdicts();
}

// One file is enough to refuse it now. The rest are compiled when their kernels are launched.
void KernelWatch::check_condition(const Breakpoint& breakpoint, const std::map<int, core::KernelIdentity>& running) {
    Files files = known_files();
    std::ranges::move(registry_.in_libraries(), std::back_inserter(files));
    const auto holder = std::ranges::find_if(files, [&](const core::DeviceFilePointer& file) {
        return !find_places(breakpoint, *file, gpu()).kernels.empty();
    });
    if (holder == files.end()) return;
    // The program itself compiles that, at the next launch.
    const bool is_python = is_python_kernel(**holder, find_places(breakpoint, **holder, gpu()).lines);
    auto refusals = is_python ? std::map<int, core::Finding>{} : conditions_.compile(*holder, gpu());
    auto own = refusals.extract(breakpoint.number);
    for (const auto& [number, refusal] : refusals) parts_.listener(core::as_warning(refusal));
    if (own) throw core::RequestError(std::move(own.mapped()));

    parts_.breakpoints.at(breakpoint.number).binding = Breakpoint::Binding::device;
    conditions_.tell_of_fallback(breakpoint);
    if (!running.empty()) conditions_.leave_to_debugger_for_now(breakpoint);
    const auto kernels = find_places(breakpoint, **holder, gpu()).kernels;
    for (const auto& [id, launch] : running) {
        const auto is_it = [&, &name = launch.name](const std::string& symbol) {
            return core::names_function(name, symbol);
        };
        if (std::ranges::any_of(kernels, is_it)) conditions_.tell_of_cost(breakpoint, threads_in(launch));
    }
}

void KernelWatch::void_verdicts() {
    if (call_log_) ++call_log_->raw().verdict_epoch;
}

bool KernelWatch::may_stop_in_kernel() const {
    return std::ranges::any_of(parts_.breakpoints.all(), [this](const auto& entry) {
        const Breakpoint& breakpoint = entry.second;
        if (!may_be_in_kernel(breakpoint) || breakpoint.binding == Breakpoint::Binding::host) return false;
        if (breakpoint.binding == Breakpoint::Binding::device) return true;
        return is_python_file(breakpoint.location.file) ? orders_.may_be_in_kernel(breakpoint)
                                                        : breakpoint.binding == Breakpoint::Binding::none;
    });
}

bool KernelWatch::has_breakpoint_in_kernel() const {
    return std::ranges::any_of(parts_.breakpoints.all(), [](const auto& entry) {
        return may_be_in_kernel(entry.second) && entry.second.binding == Breakpoint::Binding::device;
    });
}

bool KernelWatch::has_users_kernels() const {
    return orders_.may_have_kernels() ||
           std::ranges::any_of(libraries_.loaded(), [this](const core::LibraryPointer& library) {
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

void KernelWatch::choose_launches_to_block(bool is_stepping) const {
    if (!call_log_) return;
    call_log_->raw().blocks_glue_kernels =
        is_stepping || std::ranges::any_of(parts_.breakpoints.all(), [](const auto& entry) {
            const Breakpoint& breakpoint = entry.second;
            return breakpoint.enabled &&
                   (!is_python_file(breakpoint.location.file) || breakpoint.binding == Breakpoint::Binding::host);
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
