// The figures that `stats` shows, found in one pass.
#pragma once

#include <cmath>
#include <cstdint>

#include "core/array/array.hpp"

namespace pycudadbg::core {

// Keeps what each addition rounds off, so that large terms which cancel do not take small ones with them.
template <class Number>
struct CompensatedSum {
    Number rounded{};
    Number lost{};

    void add(Number term) {
        const Number next = rounded + term;
        const Number taken = next - rounded;
        lost += (rounded - (next - taken)) + (term - taken);
        rounded = next;
    }

    [[nodiscard]] Number value() const { return std::isfinite(lost) ? rounded + lost : rounded; }
};

struct Tally {
    std::int64_t nans = 0;
    std::int64_t infinities = 0;

    // Of the finite elements. Between 0 and -0, an extreme is the one that comes first in memory.
    long double least = HUGE_VALL;
    long double greatest = -HUGE_VALL;
    CompensatedSum<long double> sum;
};

// Not for complex numbers. Throws RequestError if some cannot be read.
Tally tally_elements(const Array& array, const Memory& memory);

}  // namespace pycudadbg::core
