// A small core file: a process's threads, and only the pages of its memory that are likely to be looked at.
#pragma once

#include <set>

#include "core/process/memory.hpp"
#include "core/process/proc.hpp"
#include "core/ptrace/freeze.hpp"

namespace pycudadbg::core {

// Whatever is read through it is kept, until it is full.
class CoreImage final : public Memory {
public:
    explicit CoreImage(ProcessId pid);

    [[nodiscard]] bool read(Address from, std::span<std::byte> out) const override;

    void keep(AddressRange range) const;

    // Keeps what each word in the range points to, and what the start of that points to, `depth` times.
    void keep_pointees(AddressRange range, int depth) const;
    void keep_pointee(Address pointer, int depth) const;

    // In Linux's format. The first thread is the one that got the signal.
    [[nodiscard]] std::string to_core_file(const std::vector<FrozenThread>& threads, int signal) const;

private:
    [[nodiscard]] std::string notes(const std::vector<FrozenThread>& threads, int signal) const;

    ProcessId pid_;
    ProcessMemory memory_;
    std::vector<Mapping> mappings_;
    mutable std::set<std::uint64_t> pages_;
    mutable std::set<Address> followed_;
};

}  // namespace pycudadbg::core
