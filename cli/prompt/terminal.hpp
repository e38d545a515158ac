#pragma once

#include <termios.h>

#include "core/util/files.hpp"
#include "core/util/ids.hpp"

namespace pycudadbg::cli {

// The controlling terminal, which the prompt and the program take turns to own.
class Terminal {
public:
    static bool exists();

    // Whether there is a person at it: we are in its foreground, and a standard stream leads to it.
    static bool is_attended();

    Terminal();
    Terminal(const Terminal&) = delete;
    Terminal& operator=(const Terminal&) = delete;
    ~Terminal();

    [[nodiscard]] int descriptor() const { return descriptor_.get(); }

    // The program gets the modes that it last had, but Ctrl-C suspends its group, for the debugger to stop it.
    void give_to(core::ProcessId group);
    void take_back();

    // For the cleanup process, which has a copy of this object from before the program ran.
    void restore_from_another_process() const;

private:
    core::Descriptor descriptor_;
    pid_t our_group_;
    termios our_modes_{};
    termios program_modes_{};
    bool is_given_ = false;
};

}  // namespace pycudadbg::cli
