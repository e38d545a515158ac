// Stacks as they stand in JSON output and in reports.
#pragma once

#include <nlohmann/json.hpp>

#include "core/json.hpp"
#include "core/stack/snapshot.hpp"

namespace pycudadbg::core {

Json frame_json(const Frame& frame);

// Each adds its keys to the object.
Json with_frames(Json object, const Stack& stack);
Json with_thread_snapshot(Json object, const ThreadSnapshot& thread);

// They throw Json::exception if the shape is wrong.
Stack stack_from(const Json& object);
ThreadSnapshot thread_snapshot_from(const Json& object);

}  // namespace pycudadbg::core
