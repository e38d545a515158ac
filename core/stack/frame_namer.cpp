#include "core/stack/frame_namer.hpp"

#include "core/stack/merge.hpp"

namespace pycudadbg::core {

std::vector<Frame> FrameNamer::frames_for(const MachineStack& machine) {
    std::vector<Frame> frames;
    for (const MachineFrame& each : machine.frames) {
        Frame frame = bare_frame(each);
        const auto& places = places_of(each);
        for (const DebugInfo::Place& place : places) {
            frames.push_back(frame);
            if (!place.inlined_function.empty()) frames.back().function = place.inlined_function;
            frames.back().file = place.file.is_relative() && is_file(place.file) ? resolved(place.file) : place.file;
            frames.back().line = place.line;
        }
        if (places.empty()) frames.push_back(std::move(frame));
    }
    return frames;
}

const std::vector<DebugInfo::Place>& FrameNamer::places_of(const MachineFrame& frame) {
    const auto [entry, is_new] = places_.try_emplace(frame.code());
    if (is_new && frame.library && frame.library->debug_info() != nullptr && user_code_.owns(*frame.library))
        entry->second = frame.library->debug_info()->places_at(frame.code().value - frame.library->load_bias());
    return entry->second;
}

}  // namespace pycudadbg::core
