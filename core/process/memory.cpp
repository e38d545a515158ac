#include "core/process/memory.hpp"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstring>

#include "core/process/proc.hpp"
#include "runtime/processor.hpp"

namespace pycudadbg::core {

using processor::page_size;

std::optional<std::string> load_bytes(const Memory& memory, Address from, std::size_t count) {
    std::string bytes(count, '\0');
    if (!memory.read(from, std::as_writable_bytes(std::span(bytes)))) return std::nullopt;
    return bytes;
}

// Unlike process_vm_readv, this file is not refused by the seccomp filters of older containers. But
// another user's takes more than CAP_SYS_PTRACE to open.
ProcessMemory::ProcessMemory(ProcessId pid)
    : pid_(pid), file_(open(proc_path(pid, "mem").c_str(), O_RDONLY | O_CLOEXEC)) {}

bool ProcessMemory::read(Address from, std::span<std::byte> out) const {
    while (!out.empty()) {
        const std::uint64_t offset = from.value % page_size;
        const std::string& bytes = page(from.value - offset);
        if (bytes.empty()) return false;
        const std::size_t count = std::min(out.size(), page_size - offset);
        std::memcpy(out.data(), &bytes[offset], count);
        out = out.subspan(count);
        from = from + count;
    }
    return true;
}

const std::string& ProcessMemory::page(std::uint64_t start) const {
    const auto [entry, is_new] = pages_.try_emplace(start, page_size, '\0');
    std::string& bytes = entry->second;
    if (!is_new) return bytes;
    const iovec ours{bytes.data(), page_size};
    const iovec theirs{reinterpret_cast<void*>(start), page_size};  // NOLINT(performance-no-int-to-ptr)
    const auto count = file_ ? pread(file_.get(), bytes.data(), page_size, static_cast<off_t>(start))
                             : process_vm_readv(number(pid_), &ours, 1, &theirs, 1, 0);
    if (count != page_size) bytes.clear();
    return bytes;
}

}  // namespace pycudadbg::core
