#include "core/util/json.hpp"

#include <nlohmann/json.hpp>

namespace pycudadbg::core {

std::string json_text(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

// Copying a value recurses, and the library would cast any real number to the integer that is asked for.
Json parse_shallow(std::string_view text) {
    return Json::parse(text, [](int depth, Json::parse_event_t /*event*/, Json& value) {
        if (value.is_number_float()) value = nullptr;
        return depth < 16;
    });
}

}  // namespace pycudadbg::core
