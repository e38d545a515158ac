#include "core/cuda/blame_json.hpp"

#include "core/cuda/gpu_signals.hpp"
#include "core/stack/stack_json.hpp"

namespace pycudadbg::core {

NLOHMANN_JSON_SERIALIZE_ENUM(AccessKind,
                             {{AccessKind::read, "read"}, {AccessKind::write, "write"}, {AccessKind::atomic, "atomic"}})

namespace {

template <class T>
std::optional<T> optional_in(const Json& object, const char* key) {
    return object.contains(key) ? std::optional(object[key].get<T>()) : std::nullopt;
}

Json argument_json(const LaunchArgument& argument) {
    Json object = {{"size", argument.size}};
    if (!argument.type.empty()) object["type"] = argument.type;
    if (!argument.value.empty()) object["value"] = argument.value;
    for (const auto& [offset, address, allocation] : argument.pointers)
        object["pointers"].push_back(
            {{"offset", offset}, {"address", address.value}, {"allocation", allocation_json(allocation)}});
    return object;
}

LaunchArgument argument_from(const Json& object) {
    LaunchArgument argument{object.value("type", ""), object.value("value", ""), object.at("size")};
    for (const Json& pointer : object.value("pointers", Json::array()))
        argument.pointers.push_back({pointer.at("offset"),
                                     {pointer.at("address").get<std::uint64_t>()},
                                     allocation_from(pointer.at("allocation"))});
    return argument;
}

void add_launch_details(Json& object, const Candidate& launch) {
    if (launch.number) object["launch_number"] = *launch.number;
    if (!launch.module.empty()) object["module"] = launch.module;
    for (const LaunchArgument& argument : launch.arguments) object["arguments"].push_back(argument_json(argument));
    if (launch.last) object["last_launch"] = {{"launch_number", launch.last->number}, {"module", launch.last->module}};
    if (!launch.graph) return;
    const GraphPlace& place = *launch.graph;
    Json& graph = object["graph"] = Json::object();
    if (place.node) graph.update({{"node", *place.node}, {"kernels", place.kernels}});
    if (place.first_replay != 0) graph["replays"] = {place.first_replay, place.last_replay};
    if (place.replayed) object["replayed"] = frames_json(*place.replayed);
    if (place.first_replay != 0 && place.first_replay == place.last_replay)
        object["replay_number"] = place.first_replay;
}

void read_launch_details(const Json& object, Candidate& launch) {
    launch.number = optional_in<std::uint64_t>(object, "launch_number");
    launch.module = object.value("module", "");
    for (const Json& argument : object.value("arguments", Json::array()))
        launch.arguments.push_back(argument_from(argument));
    if (object.contains("last_launch"))
        launch.last = {object["last_launch"].at("launch_number"), object["last_launch"].at("module")};
    if (!object.contains("graph")) return;
    const Json& graph = object["graph"];
    const auto [first, last] = graph.value("replays", std::array<std::uint32_t, 2>{});
    launch.graph = {optional_in<std::uint32_t>(graph, "node"), graph.value("kernels", 0U), std::nullopt, first, last};
    if (object.contains("replayed")) launch.graph->replayed = stack_from_frames(object["replayed"]);
}

}  // namespace

Json kernel_json(const KernelIdentity& kernel) {
    Json object = {{"name", kernel.name}};
    if (kernel.grid && kernel.block) object.update({{"grid", *kernel.grid}, {"block", *kernel.block}});
    if (kernel.grid_id) object["grid_id"] = *kernel.grid_id;
    return object;
}

KernelIdentity kernel_from(const Json& object) {
    return {object.at("name"), optional_in<call_log::Dimensions>(object, "grid"),
            optional_in<call_log::Dimensions>(object, "block"), optional_in<std::uint64_t>(object, "grid_id")};
}

Json with_attribution(Json object, const Attribution& attribution) {
    if (!attribution.doubt.empty()) object["doubt"] = attribution.doubt;
    for (const Candidate& candidate : attribution.candidates)
        object["candidates"].push_back(
            with_frames({{"launch", candidate.what}, {"count", candidate.launches}}, candidate.stack));
    if (attribution.candidates_left_out > 0) object["more_candidates"] = attribution.candidates_left_out;
    if (const Candidate* launch = attribution.proved()) add_launch_details(object, *launch);
    return object;
}

Json with_blame(Json object, const Blame& blame) {
    if (object.contains("cuda")) object["thread_proved"] = blame.is_thread_proved;
    object["proved"] = blame.launch.doubt.empty();
    if (const auto& access = blame.access) {
        object["access"] = access->kind;
        if (access->address) object["address"] = access->address->value;
        if (access->allocation) object["allocation"] = allocation_json(*access->allocation);
    }
    if (blame.lacks_blocks) object["blocks_known"] = false;
    return with_attribution(std::move(object), blame.launch);
}

Attribution attribution_from(const Json& object) {
    Attribution attribution{{}, object.value("more_candidates", std::size_t{0}), object.value("doubt", "")};
    for (const Json& candidate : object.value("candidates", Json::array()))
        attribution.candidates.push_back({candidate.at("launch"), candidate.at("count"), stack_from(candidate)});
    if (attribution.proved() != nullptr) read_launch_details(object, attribution.candidates.front());
    return attribution;
}

Blame blame_from(const Json& object) {
    Blame blame{attribution_from(object), object.value("thread_proved", !blames_whole_warp(object.value("signal", ""))),
                std::nullopt, !object.value("blocks_known", true)};
    if (!object.contains("access")) return blame;
    BadAccess& access = blame.access.emplace(BadAccess{enum_from<AccessKind>(object["access"])});
    if (object.contains("address")) access.address = Address{object["address"].get<std::uint64_t>()};
    if (object.contains("allocation")) access.allocation = allocation_from(object["allocation"]);
    return blame;
}

}  // namespace pycudadbg::core
