#pragma once

#include "core/process/proc.hpp"
#include "core/replay/lent_driver.hpp"

namespace pycudadbg::core {

struct ModuleImage {
    std::string bytes;  // As the program gave them to the driver.
    Path library;       // Empty unless they were in one.
};

// Where to find the image of each device module that one process has loaded. None is kept in our memory.
class ModuleImages {
public:
    ModuleImages(ProcessId pid, PrivateFolder& folder) : pid_(pid), folder_(folder) {}

    // For a ModuleLoaded, before it is answered: the program may then free the image.
    void add(const RuntimeReport& report);
    void remove(LentDriver::Handle handle);

    // For a CUfunction of that name. Fails with a finding if its module was not seen to be loaded.
    ModuleImage image_of(LentDriver::Handle function, const std::string& symbol, LentDriver& driver) const;

private:
    struct Place {
        Address in_library;  // If it is null, `file` is our copy.
        Path file;
        bool is_library = false;  // Its handle is a CUlibrary.
    };

    const Mapping* library_part_at(Address address);

    ProcessId pid_;
    PrivateFolder& folder_;
    std::vector<Mapping> mappings_;
    std::map<LentDriver::Handle, Place> places_;  // By CUmodule or CUlibrary.
};

}  // namespace pycudadbg::core
