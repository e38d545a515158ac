#include "gdb/mi/leftovers.hpp"

#include <unistd.h>

#include "core/process/proc.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::gdb {
namespace {

// It has its copies of the GPU's code there, and removes them only if it exits by itself.
core::Path own_folder(core::ProcessId debugger, const core::Path& temporary_folder) {
    return temporary_folder / "cuda-dbg" / std::to_string(core::number(debugger));
}

}  // namespace

bool was_killed_cuda_gdb(core::ProcessId debugger, const core::Path& temporary_folder) {
    return core::is_folder(own_folder(debugger, temporary_folder));
}

void remove_leftovers(core::ProcessId debugger, const core::Path& temporary_folder) {
    core::remove_quietly(own_folder(debugger, temporary_folder));
    // The driver's helper. The folder is named by a number alone, so it may be someone else's.
    for (const core::Path& session : core::list_folder(temporary_folder / std::to_string(core::number(debugger)))) {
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
