#include "core/process/signals.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

namespace pycudadbg::core {
namespace {

sigset_t set_of(std::initializer_list<int> numbers) {
    sigset_t set;
    sigemptyset(&set);
    for (const int number : numbers) sigaddset(&set, number);
    return set;
}

}  // namespace

Signals::Signals(EventLoop& loop, std::initializer_list<int> numbers, std::function<void(Signal)> callback) {
    block(numbers);
    const sigset_t set = set_of(numbers);
    descriptor_ = Descriptor(checked(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd"));
    watch_ = loop.on_readable(descriptor_.get(), [from = descriptor_.get(), callback = std::move(callback)] {
        for (signalfd_siginfo info{}; read(from, &info, sizeof info) == sizeof info;) {
            callback({.number = static_cast<int>(info.ssi_signo), .from_terminal = info.ssi_code == SI_KERNEL});
        }
    });
}

void Signals::block(std::initializer_list<int> numbers) {
    const sigset_t set = set_of(numbers);
    sigprocmask(SIG_BLOCK, &set, nullptr);
}

void Signals::unblock_all() {
    const sigset_t none = set_of({});
    sigprocmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace pycudadbg::core
