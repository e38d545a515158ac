#include "core/util/json.hpp"

#include <nlohmann/json.hpp>

namespace pycudadbg::core {

std::string json_text(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace pycudadbg::core
