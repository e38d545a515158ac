#include "core/numbers/bad_number.hpp"
#include "core/stack/stack_json.hpp"

namespace pycudadbg::core {

NLOHMANN_JSON_SERIALIZE_ENUM(Birth::Way, {{Birth::Way::made, "made"},
                                          {Birth::Way::given, "given"},
                                          {Birth::Way::received, "received"}})

namespace {

Json with_birth(Json object, const Birth& birth) {
    object["value"] = birth.is_nan ? "nan" : "inf";
    object["way"] = birth.way;
    object = with_place(std::move(object), birth.place);
    if (birth.way == Birth::Way::received) return object;
    object.update({{"index", birth.first_index}, {"count", birth.count()}, {"least_made", birth.least_made}});
    object["output"] = tensor_json(birth.output);
    object["inputs"] = Json::array();
    for (const TensorSummary& input : birth.inputs) object["inputs"].push_back(tensor_json(input));
    return object;
}

TensorSummary tensor_from(const Json& object) {
    return {object.value("argument", 0),
            object.at("dtype"),
            object.at("shape"),
            object.at("device"),
            object.value("nans", std::uint64_t{0}),
            object.value("infinities", std::uint64_t{0}),
            object.value("least", ""),
            object.value("greatest", "")};
}

Birth birth_from(const Json& object) {
    Birth birth{.is_nan = object.at("value") == "nan",
                .way = enum_from<Birth::Way>(object.at("way")),
                .place = {object.at("operation"), object.at("is_kernel"), stack_from(object),
                          object.value("module", ""), object.value("launch_number", std::uint64_t{0})}};
    if (object.contains("replay_number")) {
        const std::uint32_t replay = object["replay_number"];
        birth.place.graph = {
            .replayed = stack_from_frames(object.at("replayed")), .first_replay = replay, .last_replay = replay};
    }
    if (birth.way == Birth::Way::received) return birth;
    birth.output = tensor_from(object.at("output"));
    birth.first_index = object.at("index");
    birth.least_made = object.at("least_made");
    for (const Json& input : object.at("inputs")) birth.inputs.push_back(tensor_from(input));
    return birth;
}

}  // namespace

Json tensor_json(const TensorSummary& tensor) {
    Json object = {{"dtype", tensor.dtype}, {"shape", tensor.shape}, {"device", tensor.device}};
    if (tensor.argument != 0) object["argument"] = tensor.argument;
    if (tensor.nans != 0) object["nans"] = tensor.nans;
    if (tensor.infinities != 0) object["infinities"] = tensor.infinities;
    if (!tensor.least.empty()) object.update({{"least", tensor.least}, {"greatest", tensor.greatest}});
    return object;
}

Json with_place(Json object, const OperationPlace& place) {
    object.update({{"operation", place.name}, {"is_kernel", place.is_kernel}});
    if (place.number != 0) object["launch_number"] = place.number;
    if (!place.module.empty()) object["module"] = place.module;
    if (place.graph)
        object.update({{"replay_number", place.graph->first_replay},
                       {"replayed", frames_json(place.graph->replayed.value_or(Stack{}))}});
    return object;
}

Json with_bad_number(Json object, const BadNumber& bad) {
    object = with_birth(std::move(object), bad.birth);
    for (const Birth& infinity : bad.infinities)
        object["infinities"].push_back(with_frames(with_birth(Json::object(), infinity), infinity.place.stack));
    if (bad.has_outlasted_scaling) object["outlasted_scaling"] = true;
    if (!bad.conditions.empty()) object["conditions"] = bad.conditions;
    if (!bad.capture_command.empty())
        object.update({{"launches", bad.launches}, {"capture_command", bad.capture_command}});
    return object;
}

BadNumber bad_number_from(const Json& object) {
    BadNumber bad{.birth = birth_from(object),
                  .has_outlasted_scaling = object.value("outlasted_scaling", false),
                  .launches = object.value("launches", 0U),
                  .capture_command = object.value("capture_command", ""),
                  .conditions = object.value("conditions", std::vector<std::string>{})};
    for (const Json& infinity : object.value("infinities", Json::array()))
        bad.infinities.push_back(birth_from(infinity));
    return bad;
}

}  // namespace pycudadbg::core
