// Stacks as they stand in JSON output and in reports.
#pragma once

#include <nlohmann/json.hpp>

#include "core/stack/snapshot.hpp"
#include "core/util/json.hpp"

namespace pycudadbg::core {

Json frame_json(const Frame& frame);
Json frames_json(const Stack& stack);

// Each adds its keys to the object.
Json with_frames(Json object, const Stack& stack);
Json with_thread_snapshot(Json object, const ThreadSnapshot& thread);

// The library reads a name that it does not know as the first value.
template <typename Enum>
Enum enum_from(const Json& name) {
    const Enum value = name;
    if (Json(value) != name) throw Json::other_error::create(501, "unknown name " + json_text(name), &name);
    return value;
}

// They throw Json::exception if the shape is wrong.
Frame frame_from(const Json& frame);
Stack stack_from(const Json& object);
Stack stack_from_frames(const Json& frames);
ThreadSnapshot thread_snapshot_from(const Json& object);

}  // namespace pycudadbg::core
