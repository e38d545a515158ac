#pragma once

#include "gdb/symbols/symbols.hpp"

namespace pycudadbg::gdb {

// In a process that has no runtime of ours, learns of libraries from a breakpoint in the dynamic loader.
class LoaderWatch {
public:
    LoaderWatch(MiClient& debugger, core::Libraries& libraries, Symbols& symbols);

    [[nodiscard]] bool owns(int debugger_number) const { return debugger_number == breakpoint_; }

    // At that breakpoint. True if the debugger has yet to meet a GPU driver that it has just been given.
    bool sync();

private:
    core::Libraries& libraries_;
    Symbols& symbols_;
    int breakpoint_ = 0;
};

}  // namespace pycudadbg::gdb
