#include "core/stack/stack_json.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/util/text.hpp"

namespace pycudadbg::core {

NLOHMANN_JSON_SERIALIZE_ENUM(Language,
                             {{Language::native, "native"}, {Language::cuda, "cuda"}, {Language::python, "python"}})

Json frame_json(const Frame& frame) {
    Json object = {{"language", frame.language}, {"function", frame.function}};
    if (!frame.file.empty()) object["file"] = frame.file.native();
    if (frame.line > 0) object["line"] = frame.line;
    if (!frame.library_path.empty()) object["library"] = frame.library_path.native();
    if (frame.function.empty()) object["address"] = fmt::format("{:#x}", frame.pc.value);
    object["user"] = frame.user;
    return object;
}

Json frames_json(const Stack& stack) {
    Json frames = Json::array();
    for (const Frame& frame : stack.frames) frames.push_back(frame_json(frame));
    return frames;
}

Json with_frames(Json object, const Stack& stack) {
    object["frames"] = frames_json(stack);
    for (const Seam& seam : stack.seams)
        object["seams"].push_back({{"before", seam.before_frame}, {"gap", seam.is_gap}, {"text", seam.text}});
    return object;
}

Json with_thread_snapshot(Json object, const ThreadSnapshot& thread) {
    object["tid"] = number(thread.id);
    object["name"] = thread.name;
    object["gil"] = thread.holds_gil;
    return with_frames(std::move(object), thread.stack);
}

Frame frame_from(const Json& frame) {
    constexpr int last_line = 1'000'000'000;  // Those around it must have numbers too.
    return {.language = enum_from<Language>(frame.at("language")),
            .function = frame.at("function"),
            .file = frame.value("file", ""),
            .line = std::clamp(frame.value("line", 0), 0, last_line),
            .user = frame.at("user"),
            .library_path = frame.value("library", ""),
            .pc = {parse_number<std::uint64_t>(frame.value("address", ""), 16).value_or(0)}};
}

Stack stack_from_frames(const Json& frames) {
    Stack stack;
    for (const Json& frame : frames) stack.frames.push_back(frame_from(frame));
    return stack;
}

Stack stack_from(const Json& object) {
    Stack stack = stack_from_frames(object.at("frames"));
    for (const Json& seam : object.value("seams", Json::array())) {
        const std::size_t earliest = stack.seams.empty() ? 0 : stack.seams.back().before_frame;
        stack.seams.push_back({std::clamp(seam.at("before").get<std::size_t>(), earliest, stack.frames.size()),
                               seam.at("text"), seam.at("gap")});
    }
    return stack;
}

ThreadSnapshot thread_snapshot_from(const Json& object) {
    return {OsThreadId{object.at("tid").get<int>()}, object.at("name"), object.at("gil"), stack_from(object)};
}

}  // namespace pycudadbg::core
