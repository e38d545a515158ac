// A terminal that belongs to one process, used by a program that another starts.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "core/process/event_loop.hpp"
#include "core/process/private_folder.hpp"
#include "core/util/files.hpp"

namespace pycudadbg::core {

// The borrower's side. The loan ends when this goes.
class TerminalLoan {
public:
    // `on_signal` hears of the signals that the terminal sends.
    TerminalLoan(EventLoop& loop, std::function<void(int)> on_signal);

    // For lend_terminal().
    [[nodiscard]] const Path& socket() const { return socket_; }

    // From each standard stream to our descriptor for it. Empty until they have been lent.
    [[nodiscard]] std::map<int, int> streams() const;

private:
    void accept_lender();
    void hear_lender();

    EventLoop& loop_;
    std::function<void(int)> on_signal_;
    PrivateFolder folder_;
    Path socket_ = folder_.path() / "terminal";
    Descriptor listener_;
    Descriptor lender_;
    std::vector<Descriptor> streams_;
    EventLoop::Watch watch_;
};

// Lends our standard streams, and returns when the loan ends. Throws std::system_error if nobody is borrowing.
void lend_terminal(const Path& socket);

}  // namespace pycudadbg::core
