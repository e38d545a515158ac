#include "runtime/preload/fault_mask.hpp"

#include <pthread.h>

#include <array>

#include "runtime/preload/next_function.hpp"

namespace pycudadbg::runtime {
namespace {

constexpr std::array fault_signals = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};

bool is_feigning = false;
thread_local unsigned feigned = 0;

unsigned bit_for(int signal) { return 1U << static_cast<unsigned>(signal); }

int change_mask(decltype(&::sigprocmask) change, int how, const sigset_t* given, sigset_t* previous) {
    if (!is_feigning) return change(how, given, previous);
    sigset_t wanted = given != nullptr ? *given : sigset_t{};
    unsigned named = 0;
    for (const int signal : fault_signals) {
        if (sigismember(&wanted, signal) == 1) named |= bit_for(signal);
        if (how != SIG_UNBLOCK) sigdelset(&wanted, signal);
    }
    const unsigned before = feigned;
    if (given != nullptr) feigned = how == SIG_BLOCK ? before | named : how == SIG_UNBLOCK ? before & ~named : named;
    const int result = change(how, given != nullptr ? &wanted : nullptr, previous);
    if (result != 0) feigned = before;
    for (const int signal : fault_signals) {
        if (result == 0 && previous != nullptr && (before & bit_for(signal)) != 0) sigaddset(previous, signal);
    }
    return result;
}

}  // namespace

void keep_faults_unblocked() { is_feigning = true; }

unsigned feigned_blocks() { return feigned; }

void inherit_feigned_blocks(unsigned blocks) { feigned = blocks; }

bool is_feigned_blocked(int signal) { return (feigned & bit_for(signal)) != 0; }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

[[gnu::visibility("default")]] int pthread_sigmask(int how, const sigset_t* given, sigset_t* previous) noexcept {
    return change_mask(next<&::pthread_sigmask>("pthread_sigmask"), how, given, previous);
}

[[gnu::visibility("default")]] int sigprocmask(int how, const sigset_t* given, sigset_t* previous) noexcept {
    return change_mask(next<&::sigprocmask>("sigprocmask"), how, given, previous);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace pycudadbg::runtime
