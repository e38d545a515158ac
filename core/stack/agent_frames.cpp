#include "core/stack/agent_frames.hpp"

#include <algorithm>

#include "runtime/shared/protocol.hpp"

namespace pycudadbg::core {

bool is_running_python(const Frame& frame) { return frame.python_frame && frame.file != protocol::agent_file; }

void hide_agent_frames(Stack& stack) {
    auto& frames = stack.frames;
    const auto is_agents = [](const Frame& frame) { return frame.file == protocol::agent_file; };
    const auto programs = std::ranges::find_if(
        frames, [&](const Frame& frame) { return frame.language == Language::python && !is_agents(frame); });
    if (programs == frames.end() || std::none_of(frames.begin(), programs, is_agents)) return;
    const auto count = static_cast<std::size_t>(programs - frames.begin());
    frames.erase(frames.begin(), programs);
    for (Seam& seam : stack.seams) seam.before_frame -= std::min(seam.before_frame, count);
}

}  // namespace pycudadbg::core
