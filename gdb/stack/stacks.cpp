#include "gdb/stack/stacks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/binary/generated_code.hpp"
#include "core/crash/evidence_folder.hpp"
#include "core/stack/agent_frames.hpp"
#include "core/stack/handoffs.hpp"
#include "core/stack/printer.hpp"
#include "core/util/expression.hpp"
#include "core/util/text.hpp"
#include "gdb/stack/native_frames.hpp"

namespace pycudadbg::gdb {
namespace {

// Beyond this, as in a stack overflow, frames are only outlined.
constexpr std::size_t deepest_listed_frame = 20'000;

std::map<core::LibraryPointer, std::set<core::Address>> code_by_library(const core::MachineStack& machine) {
    std::map<core::LibraryPointer, std::set<core::Address>> code;
    for (const auto& frame : machine.frames) {
        if (frame.library) code[frame.library].insert(frame.code());
    }
    return code;
}

// What `info symbol` says of it, with the symbol left mangled.
std::string symbol_info_at(MiClient& debugger, core::Address pc) {
    return debugger.try_console(fmt::format("with print demangle off -- info symbol {:#x}", pc.value)).output;
}

void add_captured_launcher(core::Stack& stack, const core::LaunchOrigin& origin) {
    for (core::Frame& frame : stack.frames) {
        if (origin.edited_sources.contains(frame.file)) frame.source = origin.edited_sources.at(frame.file);
    }
    core::add_seam(stack, "recorded when it was captured: it was launched from here");
    core::append(stack, origin.stack);
}

}  // namespace

std::optional<core::Finding> Stacks::find_python() {
    auto outcome = core::find_python_runtime(libraries_, *target_.memory());
    if (auto* finding = std::get_if<core::Finding>(&outcome)) return std::move(*finding);
    python_ = std::get<core::PythonRuntime>(outcome);
    return std::nullopt;
}

Stacks::Snapshot Stacks::snapshot(HostFrames frames) const {
    const auto memory = target_.memory();
    return {memory, python_ ? core::read_thread_states(*python_, *memory) : core::ThreadStates{},
            frames == HostFrames::outline ? std::make_unique<core::FrameNamer>(user_code_) : nullptr};
}

void Stacks::hold(ThreadNumber thread, core::Traceback traceback) {
    held_thread_ = thread;
    traceback_ = std::move(traceback);
}

void Stacks::add_sources(core::Stack& stack) {
    if (!python_) return;
    const auto memory = target_.memory();
    const core::Path root = core::root_of(target_.live_pid());
    std::map<std::string, core::SourceLines> by_file;
    for (core::Frame& frame : stack.frames) {
        if (frame.source || (frame.language != core::Language::python && !core::is_typed_python(frame.file))) continue;
        const auto [known, is_new] = by_file.try_emplace(frame.file);
        if (is_new && !(frame.file.is_absolute() && core::is_file(core::through_root(root, frame.file))))
            known->second = sources_.find(frame.file, *python_, *memory);
        frame.source = known->second;
    }
}

std::optional<Stacks::EvalLoopFrame> Stacks::innermost_eval_loop(ThreadNumber thread, const Snapshot& now) {
    const core::PythonStack python = python_stack(thread, now);
    if (python.loops.empty()) return std::nullopt;
    const auto frames = unwind(thread, *now.memory).frames;
    auto loop = std::ranges::find_if(
        frames, [&](const auto& frame) { return frame.stack.contains(python.loops.front().anchor); });
    if (loop == frames.end()) return std::nullopt;
    // In a tail-calling interpreter, each instruction is a function that takes the place of the last.
    const bool calls_instruction =
        loop != frames.begin() && core::bare_frame(loop[-1]).function.starts_with("_TAIL_CALL_");
    const auto is_extensions = [this](const core::MachineFrame& frame) {
        return frame.library && (core::is_extension_name(frame.library->path()) ||
                                 (user_code_.owns(*frame.library) && !core::UserCode::is_interpreter(*frame.library)));
    };
    const bool is_waiting = loop != frames.begin() && processor::was_waiting_in_system_call(threads_.registers(thread));
    return EvalLoopFrame{calls_instruction ? loop[-1] : *loop,
                         is_waiting || std::any_of(frames.begin(), loop, is_extensions)};
}

void Stacks::on_resume() {
    release();
    known_kernel_.reset();
    stepped_launcher_.reset();
}

core::Stack Stacks::of(ThreadNumber thread, const Snapshot& now) {
    core::Stack stack = host_stack(thread, now);
    user_code_.mark(stack, libraries_);
    return stack;
}

// Beside modules that have only lines, as Triton's, cuda-gdb may not find by an address the debug info that it has not
// read yet. It does by a name.
std::vector<core::Frame> Stacks::frames_of_kernel() {
    const auto list = [this] { return kernel_frames(debugger_.execute("-stack-list-frames").results); };
    auto frames = list();
    if (frames.empty() || frames.back().line > 0) return frames;
    const std::string symbol = symbol_info_at(debugger_, frames.back().pc);
    const std::string_view name = core::split_word(symbol).first;
    if (!core::is_name(name) || !debugger_.try_console(fmt::format("info line {}", name)).output.starts_with("Line "))
        return frames;
    debugger_.console("maintenance flush register-cache");
    return list();
}

core::Stack Stacks::of_kernel(HostFrames frames) {
    core::Stack stack{.frames = frames_of_kernel(), .seams = {}};
    add_launcher(stack, snapshot(frames));
    jit_.annotate(stack);
    user_code_.mark(stack, libraries_);
    if (!evidence_.empty()) core::use_kept_sources(evidence_, stack);
    return stack;
}

void Stacks::prepare_all_threads() {
    if (!target_.gpu_core().empty()) return;
    const auto memory = target_.memory();
    for (const ThreadNumber thread : threads_.all()) {
        for (const auto& [library, code] : code_by_library(unwind(thread, *memory))) {
            // All of it, as a watchpoint may stop anywhere.
            if (!user_code_.owns(*library)) symbols_.load_unwind_table(library);
            symbols_.load_for_stack(library, code);
        }
    }
}

core::MachineStack Stacks::unwind(ThreadNumber thread, const core::Memory& memory) {
    const auto registers = threads_.registers(thread);
    auto machine = core::unwind_through_generated_code(registers, memory, libraries_, target_.live_pid());
    // Code can be mapped without the loader.
    if (machine.complete || libraries_.discover().empty()) return machine;
    return core::unwind_through_generated_code(registers, memory, libraries_, target_.live_pid());
}

core::PythonStack Stacks::python_stack(ThreadNumber thread, const Snapshot& now) {
    if (!python_) return {};
    return core::read_python_stack(python_->layout, *now.memory, now.python_threads, threads_.pthread(thread));
}

core::ThreadFrames Stacks::thread_frames(ThreadNumber thread, const Snapshot& now) {
    const core::MachineStack machine = unwind(thread, *now.memory);
    const auto with_python = [&](std::vector<core::Frame> native) {
        return core::ThreadFrames{std::move(native), machine.complete, python_stack(thread, now), machine.omission};
    };
    if (now.outliner) return with_python(native_frames(machine.frames, {}, thread, now.outliner.get()));
    // Without them gdb invents frames, and cuda-gdb allocates memory until it fails.
    for (const auto& [library, code] : code_by_library(machine)) symbols_.load_for_stack(library, code);

    // Where our own unwinding is lost, the debugger must not be left to run on.
    const std::size_t depth =
        machine.complete ? deepest_listed_frame : std::min(deepest_listed_frame, 2 * machine.frames.size() + 16);
    const Reply reply = debugger_.try_execute(fmt::format("-stack-list-frames 0 {}", depth));
    core::FrameNamer namer(user_code_);
    return with_python(native_frames(machine.frames, reply.results["stack"].items, thread, &namer));
}

core::Stack Stacks::host_stack(ThreadNumber thread, const Snapshot& now) {
    const core::ThreadFrames frames = thread_frames(thread, now);
    core::Stack stack = core::merge(frames);
    core::hide_agent_frames(stack);
    const bool is_held = thread == held_thread_;
    if (is_held && !traceback_.unwound.empty()) stack = {traceback_.unwound, {}};
    core::Stack causes = is_held ? traceback_.causes : core::Stack{};
    if (is_held) give_agents_levels(causes, give_agents_levels(stack, 0));
    if (core::is_autograd_worker(frames.native)) add_backward_caller(stack, now);
    core::append(stack, std::move(causes));
    return stack;
}

// Gives the next level.
int Stacks::give_agents_levels(core::Stack& stack, int first) const {
    for (core::Frame& frame : stack.frames) {
        if (frame.language != core::Language::python || frame.file == protocol::agent_file) continue;
        frame.debugger_thread = core::number(*held_thread_);
        frame.debugger_level = first++;
    }
    return first;
}

void Stacks::add_backward_caller(core::Stack& stack, const Snapshot& now) {
    std::vector<ThreadNumber> callers;
    for (const ThreadNumber thread : threads_.all()) {
        const bool is_this_one = core::number(thread) == stack.frames.back().debugger_thread;
        if (!is_this_one && core::is_waiting_for_autograd(python_stack(thread, now))) callers.push_back(thread);
    }
    if (callers.size() == 1) {
        core::add_seam(stack,
                       fmt::format("for the backward pass that thread {} is waiting on", core::join(callers, ", ")));
        core::append(stack, core::merge(thread_frames(callers.front(), now)));
    } else if (callers.size() > 1) {
        core::add_gap(stack, fmt::format("threads {} are all waiting on backward passes; this is for one of them",
                                         core::join(callers, ", ")));
    }
}

// In a hung program, the line that waits for the kernel is the next best thing.
void Stacks::add_waiter(core::Stack& stack, const Snapshot& now) {
    for (const ThreadNumber thread : threads_.all()) {
        if (!core::is_waiting_for_gpu(native_frames(unwind(thread, *now.memory).frames, {}, thread))) continue;
        core::add_seam(stack, fmt::format("thread {} is waiting for the GPU here", core::number(thread)));
        return core::append(stack, host_stack(thread, now));
    }
}

void Stacks::add_launcher(core::Stack& stack, const Snapshot& now) {
    if (stack.frames.empty()) return;
    if (call_log_ && call_log_->origin() != nullptr) return add_captured_launcher(stack, *call_log_->origin());
    const bool all_block =
        blocking_ == Blocking::by_driver ||
        (blocking_ == Blocking::by_interposer && call_log_ != nullptr && !call_log_->raw().has_unblocked_launches);
    if ((all_block && add_blocked_launcher(stack, now)) || add_recorded_launcher(stack, now) || !target_.is_alive())
        return;
    if (stepped_launcher_) {
        core::add_gap(stack, fmt::format("launches do not block; thread {}, which was stepped, is now here",
                                         core::number(*stepped_launcher_)));
        return core::append(stack, host_stack(*stepped_launcher_, now));
    }
    if (stack.seams.empty()) {
        core::add_gap(stack, all_block
                                 ? "no one thread is in a launch, so the code that launched this kernel is not known"
                                 : "launches do not block, so the code that launched this kernel has moved on");
    }
    add_waiter(stack, now);
}

std::optional<core::Attribution> Stacks::find_launch(core::Address pc, const core::AllocationMap* allocations) {
    if (!known_kernel_ && !call_log_) return std::nullopt;
    const std::string symbol = symbol_info_at(debugger_, pc);
    const auto kernel = kernel_in_focus(debugger_.try_execute("-cuda-info-kernels").results, symbol);
    if (kernel && known_kernel_ && core::may_be_one_grid(*kernel, known_kernel_->identity))
        return known_kernel_->launch;
    if (!kernel || !call_log_) return std::nullopt;
    return core::attribute(*call_log_, user_code_, {kernel, {}, allocations});
}

std::vector<core::LaunchArgument> Stacks::arguments_of_kernel(core::Address pc) {
    const core::AllocationMap none;
    const auto attribution = find_launch(pc, &none);
    const core::Candidate* launch = attribution ? attribution->proved() : nullptr;
    return launch != nullptr ? launch->arguments : std::vector<core::LaunchArgument>{};
}

bool Stacks::add_recorded_launcher(core::Stack& stack, const Snapshot& now) {
    auto found = find_launch(stack.frames.back().pc, nullptr);
    if (!found) return false;
    core::Attribution& attribution = *found;
    const core::Candidate* launch = attribution.proved();
    const bool is_held = launch != nullptr && launch->is_in_launch && target_.is_alive();
    if (const auto thread = is_held ? threads_.find(launch->thread) : std::nullopt) {
        core::append(stack, host_stack(*thread, now));
        return true;
    }
    if (launch != nullptr && add_launcher_that_went_on(stack, *launch, now)) return true;
    core::append_launcher(stack, attribution);
    if (launch != nullptr) return true;
    for (core::Candidate& candidate : attribution.candidates) {
        user_code_.mark(candidate.stack, libraries_);
        const std::string place = candidate.stack.frames.empty() ? "no Python frame"
                                                                 : core::describe(core::users_frame(candidate.stack),
                                                                                  {.folder = user_code_.project()});
        core::add_gap(stack, fmt::format("it may be {}, from {}", candidate.what, place));
    }
    return false;
}

// A thread that is still on the Python line of the launch has more to show than the record: its C++ frames, and values.
bool Stacks::add_launcher_that_went_on(core::Stack& stack, const core::Candidate& launch, const Snapshot& now) {
    const auto thread = target_.is_alive() && blocking_ != Blocking::none ? threads_.find(launch.thread) : std::nullopt;
    if (!thread) return false;
    core::Stack live = host_stack(*thread, now);
    core::Stack python;
    std::ranges::copy_if(live.frames, std::back_inserter(python.frames),
                         [](const core::Frame& frame) { return frame.language == core::Language::python; });
    if (python.frames.empty() || !core::is_same_path(python, launch.stack)) return false;
    core::add_seam(stack,
                   fmt::format("launched as {} from the Python line below; thread {} has gone on, and is now here",
                               launch.what, core::number(*thread)));
    core::append(stack, std::move(live));
    return true;
}

bool Stacks::add_blocked_launcher(core::Stack& stack, const Snapshot& now) {
    const std::string kernel = stack.frames.back().function;
    std::map<core::KernelLaunch, std::vector<ThreadNumber>> threads;
    for (const ThreadNumber thread : threads_.all()) {
        const auto frames = native_frames(unwind(thread, *now.memory).frames, {}, thread);
        threads[core::launch_in_progress(frames, kernel)].push_back(thread);
    }
    const auto& certain = threads[core::KernelLaunch::of_this_kernel];
    const auto& launchers = certain.empty() ? threads[core::KernelLaunch::of_some_kernel] : certain;
    if (launchers.size() == 1) core::append(stack, host_stack(launchers.front(), now));
    return launchers.size() == 1;
}

}  // namespace pycudadbg::gdb
