// Keeping the arguments that a kernel is given.
#pragma once

#include <span>

#include "runtime/cuda/launches.hpp"

namespace pycudadbg::runtime {

// Where a kernel's arguments lie in its constant bank.
class ParameterLayout {
public:
    explicit ParameterLayout(std::uint64_t kernel);

    // None if the driver does not describe the kernel, as before CUDA 12.4, or they are too large or are not given.
    template <class Ring>
    call_log::ParametersId keep(const KernelLaunch& launch, Ring& ring) const {
        if (!can_read(launch)) return {};
        const call_log::ParametersId id = ring.reserve(description_.size() + size());
        write(launch, ring.content_of(id));
        return id;
    }

    [[nodiscard]] bool can_read(const KernelLaunch& launch) const {
        return !description_.empty() && are_all_given(launch);
    }
    [[nodiscard]] std::span<const std::byte> value_in(const KernelLaunch& launch, std::size_t index) const;
    [[nodiscard]] std::span<const call_log::Parameter> parameters() const;
    [[nodiscard]] const std::byte* values_in(const std::byte* kept) const { return kept + description_.size(); }

private:
    [[nodiscard]] std::size_t size() const;
    [[nodiscard]] bool are_all_given(const KernelLaunch& launch) const;
    void write(const KernelLaunch& launch, std::byte* to) const;

    std::string_view description_;  // A Parameters, and a Parameter for each.
};

}  // namespace pycudadbg::runtime
