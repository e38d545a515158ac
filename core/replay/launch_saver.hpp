#pragma once

#include "core/replay/capture_folder.hpp"
#include "core/replay/module_images.hpp"
#include "core/stack/user_code.hpp"

namespace pycudadbg::core {

struct ChosenProcess {
    LentDriver& driver;
    const CallLogReader& log;
    const ModuleImages& modules;
    const UserCode& user_code;
};

struct SavedLaunch {
    CapturedLaunch launch;  // Without its stack and sources.
    std::string module;
    std::set<Path> sources_of_kernel;  // By its line table.
};

// Writes the module and the memory into the draft, has the launch made, and writes what it has changed. Fails with a
// finding, and the program then goes on as if nothing had been tried.
SavedLaunch save_launch(const ChosenProcess& process, CaptureDraft& draft, const FindingSink& report);

}  // namespace pycudadbg::core
