#include "gdb/mi/leftovers.hpp"

#include <unistd.h>

#include "core/process/proc.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::gdb {

void remove_leftovers(core::ProcessId debugger, const core::Path& temporary_folder) {
    const std::string name = std::to_string(core::number(debugger));
    // Its copies of the GPU's code, which it removes only if it exits by itself.
    core::remove_quietly(temporary_folder / "cuda-dbg" / name);
    // The driver's helper. The folder is named by a number alone, so it may be someone else's.
    for (const core::Path& session : core::list_folder(temporary_folder / name)) {
        if (unlink((session / "NvDebugAgent").c_str()) != 0) continue;
        rmdir(session.c_str());
        rmdir(session.parent_path().c_str());
    }
    // Each start makes one, and the script in front of cuda-gdb starts several to find one that works.
    for (const core::Path& folder : core::list_folder(temporary_folder / "cuda-dbg")) {
        const auto owner = core::parse_number<int>(folder.filename().native());
        if (owner && core::has_died(core::ProcessId{*owner})) rmdir(folder.c_str());
    }
}

}  // namespace pycudadbg::gdb
