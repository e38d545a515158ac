#include "cli/prompt/terminal.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "core/process/signals.hpp"

namespace pycudadbg::cli {
namespace {

core::Descriptor open_terminal() { return core::Descriptor(open("/dev/tty", O_RDWR | O_CLOEXEC)); }

}  // namespace

bool Terminal::exists() { return static_cast<bool>(open_terminal()); }

bool Terminal::is_attended() {
    const auto terminal = open_terminal();
    return terminal && tcgetpgrp(terminal.get()) == getpgrp() &&
           (isatty(STDIN_FILENO) != 0 || isatty(STDOUT_FILENO) != 0 || isatty(STDERR_FILENO) != 0);
}

Terminal::Terminal() : descriptor_(open_terminal()), our_group_(getpgrp()) {
    core::checked(tcgetattr(descriptor(), &our_modes_), "tcgetattr");
    core::Signals::block({SIGTTOU});  // We take the terminal back from the background.
    program_modes_ = our_modes_;
    program_modes_.c_cc[VSUSP] = our_modes_.c_cc[VINTR];
    program_modes_.c_cc[VINTR] = _POSIX_VDISABLE;
}

Terminal::~Terminal() {
    take_back();
    tcsetattr(descriptor(), TCSADRAIN, &our_modes_);
}

void Terminal::give_to(core::ProcessId group) {
    if (std::exchange(is_given_, true)) return;
    tcsetpgrp(descriptor(), core::number(group));
    tcsetattr(descriptor(), TCSADRAIN, &program_modes_);
}

void Terminal::take_back() {
    if (!std::exchange(is_given_, false)) return;
    tcgetattr(descriptor(), &program_modes_);
    tcsetattr(descriptor(), TCSADRAIN, &our_modes_);
    tcsetpgrp(descriptor(), our_group_);
}

void Terminal::restore_from_another_process() const {
    tcsetattr(descriptor(), TCSANOW, &our_modes_);
    // A script that ran us shares our group, and has no job control with which to take it back.
    if (tcgetpgrp(descriptor()) == getpgrp()) tcsetpgrp(descriptor(), our_group_);
}

}  // namespace pycudadbg::cli
