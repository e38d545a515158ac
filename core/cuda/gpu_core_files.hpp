// The GPU core files that the driver writes for `catch`: asking for them, and finding them.
#pragma once

#include <vector>

#include "core/process/environment.hpp"
#include "core/util/files.hpp"
#include "core/util/ids.hpp"
#include "runtime/shared/call_log.hpp"

namespace pycudadbg::core {

class GpuCoreFiles {
public:
    // An earlier driver's core lacks the address of the fault, and may hold all of the GPU's memory.
    static constexpr int least_cuda_version = 12050;
    static constexpr int least_driver = 555;

    // Changes the program's environment, so that they are written into `folder`.
    GpuCoreFiles(Path folder, Environment& environment);

    // For a process that is about to initialise its driver. Says whether it will write one.
    bool configure(ProcessId pid, call_log::CallLog& record) const;

    // What there is of it so far. Nothing until the driver has begun.
    [[nodiscard]] std::optional<std::uintmax_t> size_of(ProcessId pid) const;

    // The file, which is unpacked first if it has to be. It may be cut off, or missing.
    [[nodiscard]] Path unpacked(ProcessId pid) const;

    [[nodiscard]] std::vector<ProcessId> writers() const;

private:
    [[nodiscard]] Path path_of(ProcessId pid, std::string_view suffix = "") const;

    Path folder_;
    bool were_users_choice_;  // Then the program would have ended with one anyway.
    bool may_be_compressed_ = false;
};

}  // namespace pycudadbg::core
