#pragma once

#include "core/stack/stack.hpp"

namespace pycudadbg::core {

// Takes the agent's frames off the top of one thread's stack, so that it ends at the program's own Python line.
void hide_agent_frames(Stack& stack);

}  // namespace pycudadbg::core
