#pragma once

namespace pycudadbg::runtime {

// Whether this thread has used more than an eighth of its C stack.
bool is_deep_in_stack();

}  // namespace pycudadbg::runtime
