#include "core/process/guardian.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <set>

#include "core/text.hpp"

namespace pycudadbg::core {
namespace {

struct Order {
    ProcessId pid{};
    bool adopted = false;
};

void send_order(int line, Order order) { send(line, &order, sizeof order, MSG_NOSIGNAL); }

// Whoever reads the launcher's output must not wait for the guardian.
void close_all_but(int line, int kept) {
    for (const Path& entry : list_folder("/proc/self/fd")) {
        const int descriptor = parse_number<int>(entry.filename().native()).value_or(kept);
        if (descriptor != line && descriptor != kept) close(descriptor);
    }
}

// Returns the adopted processes once the launcher's end of the line has closed.
std::set<ProcessId> keep_watch(int line) {
    sigset_t suspend;
    sigemptyset(&suspend);
    sigaddset(&suspend, SIGTSTP);
    const int keys = signalfd(-1, &suspend, 0);

    std::set<ProcessId> adopted;
    std::array<pollfd, 2> sources{{{line, POLLIN, 0}, {keys, POLLIN, 0}}};
    while (TEMP_FAILURE_RETRY(poll(sources.data(), sources.size(), -1)) > 0) {
        if (signalfd_siginfo key{}; sources[1].revents != 0 && read(keys, &key, sizeof key) > 0) {
            send(line, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
        }
        if (sources[0].revents == 0) continue;
        Order order;
        if (recv(line, &order, sizeof order, 0) != sizeof order) break;
        if (order.adopted) {
            adopted.insert(order.pid);
        } else {
            adopted.erase(order.pid);
        }
    }
    return adopted;
}

[[noreturn]] void serve(int line, const Guardian::Duties& duties) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, nullptr);
    setpgid(0, 0);
    prctl(PR_SET_NAME, "guardian");  // So that `pkill pycudadbg` leaves it to do its work.
    close_all_but(line, duties.descriptor_for_clean_up);

    const auto adopted = keep_watch(line);
    duties.first();
    for (const ProcessId pid : adopted) {
        killpg(number(pid), SIGKILL);  // If it leads a group, as a debugger or a rank does.
        kill(number(pid), SIGKILL);
    }
    duties.clean_up();
    kill(0, SIGKILL);
    _exit(EXIT_FAILURE);
}

}  // namespace

Guardian::Guardian(EventLoop& loop, Duties duties) {
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
    line_ = Descriptor(ends[0]);
    const Descriptor far_end(ends[1]);

    const pid_t pid = checked(fork(), "fork");
    if (pid == 0) serve(far_end.get(), duties);
    setpgid(pid, pid);  // Both sides do this, so that the group exists whichever runs first.
    pid_ = ProcessId{pid};

    watch_ = loop.on_readable(line_.get(), [this, on_key = std::move(duties.on_suspend_key)] {
        const auto news = read_some(line_.get());
        if (!news) {
            watch_.reset();
        } else if (!news->empty()) {
            on_key();
        }
    });
}

Guardian::~Guardian() {
    kill(number(pid_), SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(number(pid_), nullptr, 0));
}

void Guardian::kill_group() const { killpg(number(pid_), SIGKILL); }

void Guardian::adopt(ProcessId pid) const { send_order(line_.get(), {pid, true}); }
void Guardian::release(ProcessId pid) const { send_order(line_.get(), {pid, false}); }

}  // namespace pycudadbg::core
