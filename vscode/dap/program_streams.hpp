#pragma once

#include <memory>

#include "core/launch/output_relay.hpp"
#include "core/process/terminal_loan.hpp"
#include "vscode/dap/connection.hpp"

namespace pycudadbg::vscode::dap {

// A launched program's standard streams: the debug console, or a terminal that the editor opens.
class ProgramStreams {
public:
    // `terminal` is as in Attributes. `on_signal` hears of the terminal's keys. Throws core::FatalError.
    ProgramStreams(core::EventLoop& loop, DapConnection& editor, const std::string& terminal, const core::Path& folder,
                   std::function<void(int)> on_signal);

    void give_to(core::LaunchOptions& launch) const;

    // Passes on all that the program has written, so that it comes before the news of a stop.
    void flush();

private:
    std::optional<core::OutputRelay> relay_;
    std::unique_ptr<core::TerminalLoan> terminal_;
};

}  // namespace pycudadbg::vscode::dap
