#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace pycudadbg::core {

using Json = nlohmann::ordered_json;

// On one line. What is not UTF-8 is replaced.
std::string json_text(const Json& value);
inline std::string json_line(const Json& value) { return json_text(value) + '\n'; }

// For a file of ours that may be damaged: without its real numbers, and what is nested deeply. Throws
// Json::parse_error.
Json parse_shallow(std::string_view text);

}  // namespace pycudadbg::core
