#include "core/process/cleanup_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <cstring>
#include <map>

#include "core/process/proc.hpp"
#include "core/process/sockets.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// In a message, the path of the scratch folder follows it.
struct Order {
    ProcessId pid{};
    bool adopted = false;
};

void send_order(int line, Order order, const Path& scratch = {}) {
    std::string message(sizeof order, '\0');
    std::memcpy(message.data(), &order, sizeof order);
    if (scratch.native().size() < PATH_MAX) message += scratch.native();
    send(line, message.data(), message.size(), MSG_NOSIGNAL);
}

// Whoever reads the launcher's output must not wait for the cleanup process.
void close_all_but(int line, int kept) {
    for (const Path& entry : list_folder("/proc/self/fd")) {
        const int descriptor = parse_number<int>(entry.filename().native()).value_or(kept);
        if (descriptor != line && descriptor != kept) close(descriptor);
    }
    // A duty may start a program, whose pipes must not get the standard streams' numbers.
    for (int stream = 0; stream <= STDERR_FILENO; ++stream) open("/dev/null", O_RDWR | O_CLOEXEC);
}

// Returns the adopted processes and their scratch folders, once the launcher's end of the line has closed.
std::map<ProcessId, Path> keep_watch(int line) {
    sigset_t suspend;
    sigemptyset(&suspend);
    sigaddset(&suspend, SIGTSTP);
    const int keys = signalfd(-1, &suspend, 0);

    std::map<ProcessId, Path> adopted;
    std::array<pollfd, 2> sources{{{line, POLLIN, 0}, {keys, POLLIN, 0}}};
    while (TEMP_FAILURE_RETRY(poll(sources.data(), sources.size(), -1)) > 0) {
        if (signalfd_siginfo key{}; sources[1].revents != 0 && read(keys, &key, sizeof key) > 0) {
            send(line, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
        }
        if (sources[0].revents == 0) continue;
        std::array<char, sizeof(Order) + PATH_MAX> message{};  // Its zeros end the path.
        if (recv(line, message.data(), message.size(), 0) < ssize_t{sizeof(Order)}) break;
        Order order;
        std::memcpy(&order, message.data(), sizeof order);
        if (order.adopted) {
            adopted[order.pid] = &message[sizeof order];
        } else {
            adopted.erase(order.pid);
        }
    }
    return adopted;
}

[[noreturn]] void serve(int line, const CleanupProcess::Duties& duties) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, nullptr);
    setpgid(0, 0);
    prctl(PR_SET_NAME, "cleanup");  // So that `pkill pycudadbg` leaves it to do its work.
    close_all_but(line, duties.descriptor_for_clean_up);

    const auto adopted = keep_watch(line);
    duties.first();
    for (const auto& [pid, scratch] : adopted) {
        killpg(number(pid), SIGKILL);  // If it leads a group, as a debugger or a rank does.
        kill(number(pid), SIGKILL);
    }
    duties.clean_up();
    for (const auto& [pid, scratch] : adopted) {
        if (scratch.empty()) continue;
        wait_while([owner = pid] { return !has_died(owner); }, std::chrono::seconds(1));  // Or it might yet add a file.
        duties.tidy_after(pid, scratch);
    }
    kill(0, SIGKILL);
    _exit(EXIT_FAILURE);
}

}  // namespace

CleanupProcess::CleanupProcess(EventLoop& loop, Duties duties) {
    SocketPair line(SocketKind::messages);
    line_ = std::move(line.near_end);

    const pid_t pid = checked(fork(), "fork");
    if (pid == 0) serve(line.far_end.get(), duties);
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

CleanupProcess::~CleanupProcess() {
    kill(number(pid_), SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(number(pid_), nullptr, 0));
}

void CleanupProcess::kill_group() const { killpg(number(pid_), SIGKILL); }

void CleanupProcess::adopt(ProcessId pid, const Path& scratch) const { send_order(line_.get(), {pid, true}, scratch); }
void CleanupProcess::release(ProcessId pid) const { send_order(line_.get(), {pid, false}); }

}  // namespace pycudadbg::core
