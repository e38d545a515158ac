// Breakpoints that stop in the thread that is about to store a NaN, from a kernel's source text.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace pycudadbg::core {

struct StoreCondition {
    int line = 0;
    std::string condition;

    bool operator==(const StoreCondition&) const = default;
};

// For the function that starts on that line. A store that is not plain, or would be changed by a test, is left out.
std::vector<StoreCondition> conditions_for_cuda_stores(std::span<const std::string> lines, int first_line);
std::vector<StoreCondition> conditions_for_triton_stores(std::span<const std::string> lines, std::string_view kernel);

}  // namespace pycudadbg::core
