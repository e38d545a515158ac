#include "core/crash/hang_watch.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "core/process/proc.hpp"
#include "core/python/variables.hpp"

namespace pycudadbg::core {
namespace {

using std::chrono::milliseconds;

struct Position {
    std::string users;  // The user's frames and their variables, which a loop around one slow call changes.
    std::string all;
};

// Then it goes through Python each time that it wakes.
bool sleeps_in_users_line(const Stack& stack) {
    const auto line = std::ranges::find(stack.frames, Language::python, &Frame::language);
    return line != stack.frames.end() && line->user && std::all_of(stack.frames.begin(), line, [](const Frame& frame) {
               const std::string name = frame.library_path.filename();
               return frame.library && (UserCode::is_interpreter(*frame.library) || name.starts_with("libc.") ||
                                        name.starts_with("libc-") || name.starts_with("libpthread"));
           });
}

}  // namespace

class HangWatch::Watched {
public:
    Watched(ProcessId pid, const UserCode& user_code, const FindingSink& report)
        : user_code_(user_code), survey_(pid, user_code, {}, report) {}

    [[nodiscard]] bool is_readable() const { return survey_.python().has_value(); }

    // A library that polls as it waits is caught elsewhere for one look now and then, which is not progress.
    bool has_moved() {
        Position now = position();
        const bool is_elsewhere = now.all != settled_.all;
        const bool has_moved = now.users != settled_.users || (is_elsewhere && was_elsewhere_);
        was_elsewhere_ = is_elsewhere && !has_moved;
        if (has_moved) settled_ = std::move(now);
        return has_moved;
    }

    void count_wakes() {
        wakes_.clear();
        for (const OsThreadId thread : threads_of(survey_.pid())) wakes_[thread] = wakes_of(thread);
    }

    // A loop of the user's that mostly sleeps is always found at its sleep. This stops the process for a moment.
    bool is_looping() {
        std::set<OsThreadId> woken;
        for (const auto& [thread, wakes] : wakes_) {
            if (wakes != wakes_of(thread)) woken.insert(thread);
        }
        if (woken.empty()) return false;
        std::vector<WalkedThread> walked;
        try {
            while_frozen(survey_.pid(),
                         [&](const auto& threads) { walked = survey_.walk(threads, ProcessMemory(survey_.pid())); });
        } catch (const Error&) {
            return false;  // The report will say why.
        }
        const auto threads = survey_.describe(std::move(walked)).threads;
        // A thread that waits for the GIL wakes too.
        return std::ranges::none_of(threads, &ThreadSnapshot::holds_gil) &&
               std::ranges::any_of(threads, [&](const auto& thread) {
                   return woken.contains(thread.id) && sleeps_in_users_line(thread.stack);
               });
    }

private:
    static std::string wakes_of(OsThreadId thread) {
        return status_field(ProcessId{number(thread)}, "voluntary_ctxt_switches");
    }

    Position position() {
        const ProcessMemory memory(survey_.pid());
        const PythonRuntime& python = *survey_.python();
        const ObjectReader reader(python.layout, memory);
        Position position;
        for (const auto& thread : read_thread_states(python, memory)) {
            for (const EvalLoop& loop : read_python_stack(python.layout, memory, thread.second).loops) {
                for (const PythonFrame& frame : loop.frames) {
                    const std::string place = fmt::format("{}:{} ", frame.function, frame.line);
                    position.all += place;
                    if (!user_code_.owns_python(frame.file, survey_.libraries())) continue;
                    position.users += place;
                    for (const NamedObject& variable : read_variables(reader, frame.address, true))
                        position.users += fmt::format("{:x} ", variable.object.value);
                }
            }
        }
        return position;
    }

    const UserCode& user_code_;
    StackSurvey survey_;
    std::map<OsThreadId, std::string> wakes_;
    Position settled_;
    bool was_elsewhere_ = false;
};

HangWatch::HangWatch(milliseconds limit, const UserCode& user_code, FindingSink report)
    : period_(std::clamp(limit / 20, milliseconds(20), milliseconds(1000))),
      looks_allowed_(std::max<std::int64_t>(3, (limit + period_ - milliseconds(1)) / period_)),
      user_code_(user_code),
      report_(std::move(report)) {}

HangWatch::~HangWatch() = default;

std::vector<ProcessId> HangWatch::look(std::uint64_t cuda_progress) {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_look_) return {};
    next_look_ = now + period_;
    const Progress progress =
        std::exchange(cuda_progress_, cuda_progress) != cuda_progress ? Progress::in_program : look_at_processes();
    if (progress == Progress::in_program) has_reported_ = false;
    if (progress != Progress::none) {
        still_looks_ = 0;
        return {};
    }
    if (++still_looks_ == looks_allowed_ / 2) {
        for (const auto& python : pythons_) python.second->count_wakes();
    }
    if (still_looks_ < looks_allowed_ || has_reported_) return {};
    still_looks_ = 0;
    has_reported_ = std::ranges::none_of(pythons_, [](const auto& python) { return python.second->is_looping(); });
    std::vector<ProcessId> stuck;
    for (const auto& python : pythons_) {
        if (has_reported_) stuck.push_back(python.first);
    }
    return stuck;
}

HangWatch::Progress HangWatch::look_at_processes() {
    auto before = std::exchange(pythons_, {});
    bool has_moved = false;
    std::uint64_t others_work = 0;  // Python may be waiting for a compiler.
    for (const ProcessId pid : descendants_of(ProcessId{getpid()})) {
        auto known = before.extract(pid);
        if (!is_python(pid)) {
            others_work += processor_ticks(pid) + number(pid);
            continue;
        }
        auto& watched = pythons_[pid] =
            known ? std::move(known.mapped()) : std::make_unique<Watched>(pid, user_code_, report_);
        has_moved = !watched->is_readable() || watched->has_moved() || has_moved;
    }
    const bool have_others_worked = std::exchange(others_work_, others_work) != others_work;
    if (has_moved || pythons_.empty()) return Progress::in_program;
    return have_others_worked ? Progress::in_other_processes : Progress::none;
}

}  // namespace pycudadbg::core
