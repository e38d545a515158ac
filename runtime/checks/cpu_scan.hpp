#pragma once

#include "runtime/checks/tensor.hpp"

namespace pycudadbg::runtime {

// Later than any that it has given. Leftovers that are noted from now on are old to a scan that has this time.
scan::Word new_cpu_time();

scan::Tally scan_on_cpu(const scan::Job& job, scan::Word time);

}  // namespace pycudadbg::runtime
