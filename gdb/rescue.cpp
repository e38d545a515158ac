#include "gdb/rescue.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "core/process/proc.hpp"
#include "runtime/processor.hpp"

namespace pycudadbg::gdb {

void remove_abandoned_breakpoints(core::ProcessId pid, const std::vector<core::LibraryPointer>& libraries) {
    const core::Descriptor memory(open(core::proc_path(pid, "mem").c_str(), O_RDWR | O_CLOEXEC));
    for (const auto& library : libraries) {
        for (const char* name : {".text", ".plt", ".plt.sec", ".plt.got"}) {
            const auto [address, original] = library->file().section(name);
            const auto start = static_cast<off_t>(library->load_bias() + address);
            std::string loaded(original.size(), '\0');
            if (pread(memory.get(), loaded.data(), loaded.size(), start) != std::ssize(loaded)) continue;
            for (std::size_t at = 0; (at = loaded.find(processor::breakpoint_instruction, at)) != std::string::npos;
                 ++at) {
                if (original[at] != loaded[at] &&
                    pwrite(memory.get(), &original[at], 1, start + static_cast<off_t>(at)) != 1)
                    return;
            }
        }
    }
}

}  // namespace pycudadbg::gdb
