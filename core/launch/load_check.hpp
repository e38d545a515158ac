#pragma once

#include <set>

#include "core/build/events.hpp"
#include "core/build/store.hpp"
#include "core/util/ids.hpp"

namespace pycudadbg::core {

// Says that a module of the debug build is used once a process has loaded it, and warns when one loads another copy.
class LoadCheck {
public:
    LoadCheck(const DebugBuild& build, BuildListener listener);

    void on_python_started(ProcessId pid);
    void on_library_opened(ProcessId pid, const Path& library);
    void on_exit() const;

private:
    struct Module {
        std::string name;
        Path file;
        bool has_debug_info = false;
    };

    [[nodiscard]] bool is_copy_of(const Module& module, const Path& library) const;
    // Empty if it runs the build's own, or that cannot be told.
    [[nodiscard]] Path other_interpreter_of(ProcessId pid) const;
    [[nodiscard]] Finding for_other_interpreter(const Path& other, std::string_view outcome) const;

    const DebugBuild& build_;
    BuildListener listener_;
    Path interpreter_;  // As make_wheel.py found it. A build in format 1 has none.
    std::vector<Module> modules_;
    std::set<Path> told_of_;
    Path last_other_interpreter_;
    bool has_seen_own_interpreter_ = false;
};

}  // namespace pycudadbg::core
