#include "core/process/memory.hpp"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstring>

#include "core/process/proc.hpp"
#include "runtime/arch/processor.hpp"

namespace pycudadbg::core {

using processor::page_size;

std::optional<std::string> load_bytes(const Memory& memory, Address from, std::size_t count) {
    std::string bytes(count, '\0');
    if (!memory.read(from, std::as_writable_bytes(std::span(bytes)))) return std::nullopt;
    return bytes;
}

std::optional<std::string> load_c_string(const Memory& memory, Address from) {
    constexpr std::size_t longest = 512;
    std::string text;
    for (auto letter = load<char>(memory, from); letter && text.size() < longest;
         letter = load<char>(memory, from + text.size())) {
        if (*letter == '\0') return text;
        text += *letter;
    }
    return std::nullopt;
}

bool write_memory(ProcessId pid, Address to, std::span<const std::byte> bytes) {
    const Descriptor file(open(proc_path(pid, "mem").c_str(), O_WRONLY | O_CLOEXEC));
    return pwrite(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(to.value)) == std::ssize(bytes);
}

// Unlike process_vm_readv, this file is not refused by the seccomp filters of older containers. But
// another user's takes more than CAP_SYS_PTRACE to open.
ProcessMemory::ProcessMemory(ProcessId pid)
    : pid_(pid), file_(open(proc_path(pid, "mem").c_str(), O_RDONLY | O_CLOEXEC)) {}

bool ProcessMemory::read(Address from, std::span<std::byte> out) const {
    if (out.size() > page_size) return read_afresh(from, out);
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

bool ProcessMemory::read_afresh(Address from, std::span<std::byte> out) const {
    const iovec ours{out.data(), out.size()};
    const iovec theirs{reinterpret_cast<void*>(from.value), out.size()};  // NOLINT(performance-no-int-to-ptr)
    // It copies once where the file copies twice, but cannot read a page that the process may not.
    const bool is_tried_first = !file_ || out.size() > page_size;
    if (is_tried_first && process_vm_readv(number(pid_), &ours, 1, &theirs, 1, 0) == std::ssize(out)) return true;
    return file_ && pread(file_.get(), out.data(), out.size(), static_cast<off_t>(from.value)) == std::ssize(out);
}

const std::string& ProcessMemory::page(std::uint64_t start) const {
    const auto [entry, is_new] = pages_.try_emplace(start, page_size, '\0');
    std::string& bytes = entry->second;
    if (is_new && !read_afresh({start}, std::as_writable_bytes(std::span(bytes)))) bytes.clear();
    return bytes;
}

}  // namespace pycudadbg::core
