#pragma once

#include "core/process/private_folder.hpp"

namespace pycudadbg::core {

// Kills each Python that was started under the run that has this folder. One that is just starting, in a session of its
// own, is known in no other way.
void kill_stray_pythons(const PrivateFolder& folder);

}  // namespace pycudadbg::core
