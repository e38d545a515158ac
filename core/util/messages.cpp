#include "core/util/messages.hpp"

#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

namespace pycudadbg::core {

Json parse_message(std::string_view text, std::size_t most_values) {
    constexpr int deepest_message = 64;
    std::size_t values = 0;
    const auto check = [&](int depth, Json::parse_event_t /*event*/, Json& value) {
        if (depth > deepest_message) throw MalformedMessage("is nested too deeply");
        if (++values > most_values) throw MalformedMessage("has too many parts");
        if (value.is_string() && value.get_ref<const std::string&>().find('\0') != std::string::npos)
            throw MalformedMessage("has a NUL in a text");
        // The library would cast it to the integer that is asked for. As a text it is refused instead.
        if (value.is_number_float() && (value < 0 || value > std::numeric_limits<int>::max())) value = value.dump();
        return true;
    };
    Json message = Json::parse(text, check, false);
    if (!message.is_object()) throw MalformedMessage("is not a JSON object");
    return message;
}

Json id_in_message(std::string_view text) {
    const auto keeps_only_id = [](int depth, Json::parse_event_t event, const Json& value) {
        if (event == Json::parse_event_t::key) return depth == 1 && value == "id";
        if (event == Json::parse_event_t::value) return depth == 1 && (value.is_string() || value.is_number_integer());
        return depth == 0 && event != Json::parse_event_t::array_start;
    };
    const Json message = Json::parse(text, keeps_only_id, false);
    const bool has_id = message.contains("id") && (message.at("id").is_string() || message.at("id").is_number());
    return has_id ? message.at("id") : Json();
}

std::vector<LineSplitter::Line> LineSplitter::feed(std::string_view bytes) {
    std::vector<Line> lines;
    while (!bytes.empty()) {
        const std::string_view piece = bytes.substr(0, bytes.find('\n'));
        if (line_ && line_->size() + piece.size() > longest_line_) lines.push_back(line_ = std::nullopt);
        if (line_) *line_ += piece;
        if (piece.size() == bytes.size()) break;
        if (Line whole = std::exchange(line_, "")) lines.push_back(std::move(whole));
        bytes.remove_prefix(piece.size() + 1);
    }
    return lines;
}

}  // namespace pycudadbg::core
