// Which tensor a kernel's raw pointer is into. Unlike the call log's allocations, these are found by any address.
#pragma once

#include "runtime/checks/tensor.hpp"

namespace pycudadbg::runtime {

struct FoundRegion {
    std::uint64_t start;
    std::uint64_t size;
    bool is_unwritten;
    Shape shape;  // Its type may be unknown.
};

// A block of PyTorch's, or else an allocation of the driver's that has none in it.
std::optional<FoundRegion> find_region(std::uint64_t address);

// The first tensor that is seen in a storage stands for it, until a view has another type.
void describe_region(const Tensor& tensor, std::uint64_t storage, std::uint64_t storage_size);

void note_written(std::uint64_t address);

// A dense tensor's checksum is kept until its region is written, so that what reads it need not scan it again.
void note_checksum(const scan::Job& job, std::uint64_t operand);
std::optional<std::uint64_t> operand_with_checksum(const scan::Job& job);
// After work that may have written anywhere.
void forget_checksums();

}  // namespace pycudadbg::runtime
