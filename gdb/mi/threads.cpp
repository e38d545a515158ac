#include "gdb/mi/threads.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/util/text.hpp"

namespace pycudadbg::gdb {
namespace {

// From "process 41", "LWP 43" or "Thread 0x7f00 (LWP 43)".
core::OsThreadId os_thread_in(const MiValue& thread) {
    std::string_view target = thread["target-id"].text;
    target = target.substr(0, target.rfind(')'));
    return core::OsThreadId{core::parse_number<int>(target.substr(target.rfind(' ') + 1)).value_or(0)};
}

ThreadIdentity identity_in(const MiValue& thread) { return {os_thread_in(thread), thread["name"].text}; }

std::string focus_command(std::string_view request) {
    std::string command = "-cuda-focus-switch";
    for (const auto word : core::split(request, ' ')) {
        if (!word.empty()) command += ' ' + mi_quote(word);
    }
    return command;
}

}  // namespace

std::vector<ThreadNumber> Threads::all() {
    const Reply reply = debugger_.execute("-thread-list-ids");
    std::vector<ThreadNumber> threads;
    for (const MiValue& id : reply.results["thread-ids"].items)
        threads.push_back(ThreadNumber{id.integer().value_or(0)});
    std::ranges::sort(threads);
    return threads;
}

std::map<ThreadNumber, ThreadIdentity> Threads::identities() {
    select(all().at(0));  // Off the GPU.
    const Reply reply = debugger_.execute("-thread-info");
    std::map<ThreadNumber, ThreadIdentity> identities;
    for (const MiValue& thread : reply.results["threads"].items)
        identities.emplace(ThreadNumber{thread["id"].integer().value_or(0)}, identity_in(thread));
    return identities;
}

std::optional<ThreadNumber> Threads::find(core::OsThreadId id) {
    for (const auto& [thread, identity] : identities()) {
        if (identity.id == id) return thread;
    }
    return std::nullopt;
}

void Threads::select(ThreadNumber thread) { debugger_.execute(fmt::format("-thread-select {}", core::number(thread))); }

void Threads::try_select(ThreadNumber thread) {
    debugger_.try_execute(fmt::format("-thread-select {}", core::number(thread)));
}

void Threads::select(const GpuThread& thread) { switch_gpu_focus(coordinates(thread)); }

std::optional<GpuThread> Threads::try_select(const GridThread& wanted) {
    const auto kernel = kernel_of(wanted, debugger_.try_execute("-cuda-info-kernels").results);
    return kernel ? try_select(GpuThread{*kernel, wanted.block, wanted.thread}) : std::nullopt;
}

std::optional<GpuThread> Threads::try_select(const GpuThread& wanted) {
    const auto focus = gpu_thread_in(debugger_.try_execute(focus_command(coordinates(wanted))).results);
    return focus == wanted ? focus : std::nullopt;
}

CodePlace Threads::selected_place() { return place_in(debugger_.execute("-stack-info-frame").results["frame"]); }

// After a late attach it is the driver's own.
ThreadNumber Threads::gpus_reporter() {
    for (const auto& [thread, identity] : gpus_reporter_ ? std::map<ThreadNumber, ThreadIdentity>{} : identities()) {
        if (identity.name == "cuda-EvtHandlr" && !gpus_reporter_) gpus_reporter_ = thread;
    }
    return gpus_reporter_ ? *gpus_reporter_ : all().at(0);
}

void Threads::select_gpus_reporter() { try_select(gpus_reporter()); }

std::optional<GpuThread> Threads::switch_gpu_focus(std::string_view request) {
    return gpu_thread_in(debugger_.execute(focus_command(request)).results);
}

std::map<int, core::KernelIdentity> Threads::running_kernels() {
    std::map<int, core::KernelIdentity> running;
    if (!debugger_.has_gpu()) return running;
    const Reply kernels = debugger_.try_execute("-cuda-info-kernels");
    for (const MiValue& kernel : kernels.results["InfoCudaKernelsTable"]["body"].items) {
        if (kernel["status"].text == "Active")
            running.emplace(kernel["kernel"].integer().value_or(0), kernel_in_row(kernel));
    }
    return running;
}

std::optional<GpuThread> Threads::select_kernel(int kernel) {
    return gpu_thread_in(debugger_.try_execute(fmt::format("-cuda-focus-switch kernel {}", kernel)).results);
}

std::optional<GpuThread> Threads::select_running_kernel() {
    const auto running = running_kernels();
    return running.empty() ? std::nullopt : select_kernel(running.begin()->first);
}

void Threads::select(const core::Frame& frame, const std::optional<GpuThread>& gpu) {
    if (!frame.debugger_level)
        throw not_possible("the debugger cannot reach that frame", "select another with `frame N`");
    if (frame.language == core::Language::cuda && gpu) {
        select(*gpu);
    } else {
        select(ThreadNumber{frame.debugger_thread});
    }
    debugger_.execute(fmt::format("-stack-select-frame {}", *frame.debugger_level));
}

ThreadIdentity Threads::identity(ThreadNumber thread) {
    select(thread);
    const Reply reply = debugger_.execute(fmt::format("-thread-info {}", core::number(thread)));
    const auto& threads = reply.results["threads"].items;
    return threads.empty() ? ThreadIdentity{} : identity_in(threads.front());
}

processor::Registers Threads::registers(ThreadNumber thread) {
    select(thread);
    if (register_numbers_.empty()) {
        const Reply reply = debugger_.execute("-data-list-register-names");
        const auto& names = reply.results["register-names"].items;
        for (const auto name : processor::register_names) {
            register_numbers_ += fmt::format(" {}", std::ranges::find(names, name, &MiValue::text) - names.begin());
        }
    }
    const Reply reply = debugger_.execute("-data-list-register-values x" + register_numbers_);
    const auto& values = reply.results["register-values"].items;
    processor::Registers registers{};
    for (std::size_t i = 0; i < std::min(values.size(), registers.size()); ++i) {
        registers[i] = values[i]["value"].address().value;
    }
    return registers;
}

core::Address Threads::pthread(ThreadNumber thread) {
    select(thread);
    return selected_pthread(debugger_);
}

// Not by an assignment. After each of those the debugger walks the stack, which is nonsense until both registers are
// set, and cuda-gdb can spend seconds and gigabytes on that.
void Threads::jump(ThreadNumber thread, core::Address pc, std::optional<core::Address> stack_pointer) {
    registers(thread);
    const auto numbers = core::split(core::trim(register_numbers_), ' ');
    std::string values = fmt::format("{} {:#x}", numbers.at(processor::program_counter), pc.value);
    if (stack_pointer) values += fmt::format(" {} {:#x}", numbers.at(processor::stack_pointer), stack_pointer->value);
    debugger_.execute("-data-write-register-values x " + values);
    debugger_.console("maintenance flush register-cache");
}

core::Address selected_pthread(MiClient& debugger) {
    const auto value = debugger.evaluate(processor::pthread_self_expression);
    return {core::parse_number<std::uint64_t>(value.value_or("")).value_or(0)};
}

}  // namespace pycudadbg::gdb
