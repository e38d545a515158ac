#include "core/stack/snapshot.hpp"

#include <algorithm>
#include <map>

#include "core/binary/unwinder.hpp"
#include "core/doctor/ptrace.hpp"
#include "core/process/freeze.hpp"
#include "core/process/proc.hpp"
#include "core/stack/merge.hpp"
#include "core/stack/user_code.hpp"

namespace pycudadbg::core {
namespace {

struct WalkedThread {
    OsThreadId id{};
    std::optional<MachineStack> machine{};
    PythonStack python{};
    bool holds_gil = false;
};

std::vector<WalkedThread> walk_threads(ProcessId pid, Libraries& libraries,
                                       const std::optional<PythonRuntime>& python) {
    std::vector<WalkedThread> walked;
    while_frozen(pid, [&](const std::vector<FrozenThread>& threads) {
        const ProcessMemory memory(pid);
        libraries.discover();
        const auto states = python ? read_thread_states(*python, memory) : ThreadStates{};
        const auto holders = python ? read_gil_holders(*python, memory) : std::vector<Address>{};
        for (const FrozenThread& thread : threads) {
            WalkedThread& result = walked.emplace_back(WalkedThread{thread.id});
            if (!thread.registers) continue;
            result.machine = unwind(*thread.registers, memory, libraries);
            if (python) result.python = read_python_stack(python->layout, memory, states, thread.pthread);
            result.holds_gil = std::ranges::count(holders, thread.pthread) > 0;
        }
    });
    return walked;
}

// Only the user's libraries are asked for lines: reading the tables of the rest would take most of the time.
class FrameNamer {
public:
    explicit FrameNamer(const UserCode& user_code) : user_code_(user_code) {}

    std::vector<Frame> frames_for(const MachineStack& machine) {
        std::vector<Frame> frames;
        for (const MachineFrame& each : machine.frames) {
            Frame frame = bare_frame(each);
            const auto& places = places_of(each);
            for (const DebugInfo::Place& place : places) {
                frames.push_back(frame);
                if (!place.inlined_function.empty()) frames.back().function = place.inlined_function;
                frames.back().file = place.file;
                frames.back().line = place.line;
            }
            if (places.empty()) frames.push_back(std::move(frame));
        }
        return frames;
    }

private:
    const std::vector<DebugInfo::Place>& places_of(const MachineFrame& frame) {
        const auto [entry, is_new] = places_.try_emplace(frame.code());
        if (is_new && frame.library && frame.library->debug_info() != nullptr && user_code_.owns(*frame.library)) {
            entry->second = frame.library->debug_info()->places_at(frame.code().value - frame.library->load_bias());
        }
        return entry->second;
    }

    const UserCode& user_code_;
    std::map<Address, std::vector<DebugInfo::Place>> places_;
};

bool is_at_same_place(const ThreadSnapshot& one, const ThreadSnapshot& other) {
    const auto is_same = [](const Frame& left, const Frame& right) {
        return left.function == right.function && left.file == right.file && left.line == right.line &&
               (!left.function.empty() || left.pc == right.pc);
    };
    return !one.holds_gil && !other.holds_gil && std::ranges::equal(one.stack.frames, other.stack.frames, is_same);
}

}  // namespace

ProcessSnapshot take_snapshot(ProcessId pid, const std::vector<std::string>& user_code_globs,
                              const FindingSink& report) {
    require_attachable(pid);
    const UserCode user_code = user_code_of(pid, user_code_globs);
    Twins twins({}, through_root(root_of(pid), user_code.project()), report);
    Libraries libraries(pid, twins);
    libraries.discover();
    std::optional<PythonRuntime> python;
    if (auto outcome = find_python_runtime(libraries, ProcessMemory(pid));
        auto* finding = std::get_if<Finding>(&outcome)) {
        report(*finding);
    } else {
        python = std::get<PythonRuntime>(outcome);
    }

    ProcessSnapshot snapshot{pid, command_line_of(pid), {}};
    FrameNamer namer(user_code);
    for (WalkedThread& thread : walk_threads(pid, libraries, python)) {
        Stack stack;
        if (thread.machine) {
            stack = merge({namer.frames_for(*thread.machine), thread.machine->complete, std::move(thread.python)});
        } else {
            add_gap(stack, "it is in an uninterruptible system call, and did not stop");
        }
        user_code.mark(stack, libraries);
        snapshot.threads.push_back(
            {thread.id, status_field(ProcessId{number(thread.id)}, "Name"), thread.holds_gil, std::move(stack)});
    }
    return snapshot;
}

std::vector<std::vector<const ThreadSnapshot*>> group_threads(const std::vector<ThreadSnapshot>& threads) {
    std::vector<std::vector<const ThreadSnapshot*>> groups;
    for (const ThreadSnapshot& thread : threads) {
        const auto same =
            std::ranges::find_if(groups, [&](const auto& group) { return is_at_same_place(*group.front(), thread); });
        (same == groups.end() ? groups.emplace_back() : *same).push_back(&thread);
    }
    return groups;
}

}  // namespace pycudadbg::core
