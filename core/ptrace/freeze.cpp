#include "core/ptrace/freeze.hpp"

#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <future>
#include <map>
#include <thread>

#include "core/process/proc.hpp"
#include "core/ptrace/diagnosis.hpp"
#include "core/util/at_exit.hpp"

namespace pycudadbg::core {
namespace {

class Freezer {
public:
    explicit Freezer(ProcessId pid) : pid_(pid) {}
    Freezer(const Freezer&) = delete;
    Freezer& operator=(const Freezer&) = delete;

    ~Freezer() {
        for (const auto& [id, thread] : threads_) ptrace(PTRACE_DETACH, number(id), nullptr, long{thread.signal});
    }

    // Threads that are still running can start more.
    std::vector<FrozenThread> freeze() {
        while (seize_new_threads()) wait_for_stops();
        std::vector<FrozenThread> frozen;
        for (const auto& [id, thread] : threads_) {
            user_regs_struct saved{};
            if (thread.state == State::stopped && ptrace(PTRACE_GETREGS, number(id), nullptr, &saved) == 0) {
                frozen.push_back({id, saved});
            } else if (thread.state == State::running) {
                frozen.push_back({id});
            }
        }
        if (frozen.empty()) throw refused_attach(pid_, "it has ended");
        return frozen;
    }

private:
    enum class State { running, stopped, gone };

    struct Thread {
        State state = State::running;
        int signal = 0;  // One that it stopped for, and must still get.
    };

    bool seize_new_threads() {
        const std::size_t known = threads_.size();
        for (const OsThreadId id : threads_of(pid_)) {
            if (threads_.contains(id)) continue;
            if (ptrace(PTRACE_SEIZE, number(id), nullptr, nullptr) == 0) {
                ptrace(PTRACE_INTERRUPT, number(id), nullptr, nullptr);
                threads_[id] = {};
            } else if (threads_.empty()) {
                throw refused_attach(pid_, std::strerror(errno));
            } else {
                threads_[id] = {State::gone};
            }
        }
        return threads_.size() > known;
    }

    // A thread in uninterruptible sleep, as in a stuck driver, may never stop, so this cannot block.
    void wait_for_stops() {
        for (auto& [id, thread] : threads_) {
            while (thread.state == State::running) {
                int status = 0;
                const pid_t changed = waitpid(number(id), &status, __WALL | WNOHANG);
                if (changed != 0) thread.state = changed > 0 && WIFSTOPPED(status) ? State::stopped : State::gone;
                if (thread.state == State::stopped && status >> 16 == 0) thread.signal = WSTOPSIG(status);
                if (changed != 0 || std::chrono::steady_clock::now() > deadline_) break;
                std::this_thread::sleep_for(std::chrono::microseconds(100));
            }
        }
    }

    ProcessId pid_;
    std::map<OsThreadId, Thread> threads_;
    std::chrono::steady_clock::time_point deadline_ = std::chrono::steady_clock::now() + std::chrono::seconds(2);
};

}  // namespace

void while_frozen(ProcessId pid, const std::function<void(const std::vector<FrozenThread>&)>& look) {
    // Suspending us now would leave the process stopped.
    sigset_t suspend;
    sigset_t before;
    sigemptyset(&suspend);
    sigaddset(&suspend, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &suspend, &before);
    const AtExit unblock([&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); });

    // A thread that never stopped can be let go only by the end of its tracer, so that is a thread of its own.
    auto tracing = std::async(std::launch::async, [&] {
        Freezer freezer(pid);
        look(freezer.freeze());
    });
    // An exec waits for us to collect the threads that it has ended, while PTRACE_SEIZE waits for the exec.
    while (tracing.wait_for(std::chrono::milliseconds(100)) == std::future_status::timeout) {
        for (const OsThreadId id : threads_of(pid)) {
            if (status_field(ProcessId{number(id)}, "State").starts_with('Z'))
                waitpid(number(id), nullptr, __WALL | WNOHANG);
        }
    }
    tracing.get();
}

}  // namespace pycudadbg::core
