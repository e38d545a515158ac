#include "cli/mcp/protocol.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/util/text.hpp"

namespace pycudadbg::cli::mcp {
namespace {

constexpr std::string_view stateless_version = "2026-07-28";
// Newest first. They do not differ in anything that is used here.
constexpr auto handshake_versions = std::to_array<std::string_view>({"2025-11-25", "2025-06-18"});
constexpr const char* version_key = "io.modelcontextprotocol/protocolVersion";
constexpr const char* capabilities_key = "io.modelcontextprotocol/clientCapabilities";
constexpr int cache_milliseconds = 3'600'000;

enum class ErrorCode {
    parse_error = -32700,
    invalid_request = -32600,
    method_not_found = -32601,
    invalid_params = -32602,
    unsupported_version = -32022,
};

// Null if there is none.
core::Json member(const core::Json& object, const char* key) {
    return object.contains(key) ? object.at(key) : core::Json();
}

bool is_identifier(const core::Json& value) { return value.is_string() || value.is_number_integer(); }

core::Json server_info() { return {{"name", "pycudadbg"}, {"version", PYCUDADBG_VERSION}}; }

Reply error_reply(const core::Json& id, ErrorCode code, std::string_view message, core::Json data = nullptr) {
    core::Json error = {{"code", code}, {"message", message}};
    if (!data.is_null()) error["data"] = std::move(data);
    return {{{"jsonrpc", "2.0"}, {"id", id}, {"error", std::move(error)}}};
}

core::Json response(const core::Json& id, core::Json result, bool is_stateless) {
    if (is_stateless) {
        result["resultType"] = "complete";
        result["_meta"] = {{"io.modelcontextprotocol/serverInfo", server_info()}};
    }
    return {{"jsonrpc", "2.0"}, {"id", id}, {"result", std::move(result)}};
}

Reply lasting_reply(const core::Json& id, core::Json result, bool is_stateless) {
    if (is_stateless) result.update({{"ttlMs", cache_milliseconds}, {"cacheScope", "public"}});
    return {response(id, std::move(result), is_stateless)};
}

core::Json with_offer(core::Json result) {
    result.update({{"capabilities", {{"tools", core::Json::object()}}}, {"instructions", instructions()}});
    return result;
}

Reply handshake(const core::Json& id, const core::Json& wanted) {
    if (!wanted.is_string()) return error_reply(id, ErrorCode::invalid_params, "`protocolVersion` is missing");
    const bool is_known = std::ranges::count(handshake_versions, wanted.get<std::string>()) > 0;
    const core::Json version = is_known ? wanted : core::Json(handshake_versions.front());
    return {response(id, with_offer({{"protocolVersion", version}, {"serverInfo", server_info()}}), false)};
}

std::optional<Reply> check_envelope(const core::Json& id, const core::Json& meta) {
    const core::Json version = member(meta, version_key);
    if (version.is_string() && version.get<std::string>() != stateless_version) {
        return error_reply(id, ErrorCode::unsupported_version, "Unsupported protocol version",
                           {{"supported", core::Json::array({stateless_version})}, {"requested", version}});
    }
    if (version.is_string() && member(meta, capabilities_key).is_object()) return std::nullopt;
    return error_reply(
        id, ErrorCode::invalid_params,
        fmt::format("`_meta` needs `{}` and `{}`, or begin with `initialize`", version_key, capabilities_key));
}

}  // namespace

core::Json ToolCall::result(std::string_view text, bool is_error) const {
    const core::Json content = {{"type", "text"}, {"text", text}};
    return response(id, {{"content", core::Json::array({content})}, {"isError", is_error}}, is_stateless);
}

core::Json ToolCall::progress(int seconds) const {
    return {{"jsonrpc", "2.0"},
            {"method", "notifications/progress"},
            {"params",
             {{"progressToken", progress_token},
              {"progress", seconds},
              {"message", fmt::format("Waiting for `{}`: {} s", invocation.arguments.front(), seconds)}}}};
}

Session::Action Session::take(const core::LineSplitter::Line& line) {
    if (!line) {
        return error_reply(nullptr, ErrorCode::invalid_request,
                           fmt::format("the message is over {} MiB", longest_message >> 20U));
    }
    if (core::trim(*line).empty()) return {};
    core::Json message;
    try {
        message = core::parse_message(*line);
    } catch (const core::MalformedMessage& problem) {
        // A client waits for the answer with its id, so that is read if it can be.
        const core::Json id = core::id_in_message(*line);
        return error_reply(id, core::Json::accept(*line) ? ErrorCode::invalid_request : ErrorCode::parse_error,
                           fmt::format("the message {}", problem.what()));
    }
    const core::Json id = member(message, "id");
    const core::Json method = member(message, "method");
    const core::Json parameters = member(message, "params");
    if (method.is_null() && (message.contains("result") || message.contains("error"))) return {};
    if (member(message, "jsonrpc") != "2.0" || !method.is_string() || (message.contains("id") && !is_identifier(id))) {
        return error_reply(is_identifier(id) ? id : nullptr, ErrorCode::invalid_request,
                           "the message is not a request of JSON-RPC 2.0");
    }
    if (!id.is_null()) return take_request(id, method, parameters);
    if (method == "notifications/cancelled") return Cancellation{member(parameters, "requestId")};
    return {};
}

Session::Action Session::take_request(const core::Json& id, const std::string& method, const core::Json& parameters) {
    const core::Json meta = member(parameters, "_meta");
    if (method == "initialize") {
        is_initialized_ = true;
        return handshake(id, member(parameters, "protocolVersion"));
    }
    if (method == "ping" && !meta.contains(version_key)) return Reply{response(id, core::Json::object(), false)};
    const bool is_stateless = meta.contains(version_key) || !is_initialized_;
    if (auto refusal = is_stateless ? check_envelope(id, meta) : std::nullopt) return std::move(*refusal);

    if (method == "server/discover" && is_stateless)
        return lasting_reply(id, with_offer({{"supportedVersions", core::Json::array({stateless_version})}}), true);
    if (method == "tools/list") return lasting_reply(id, {{"tools", list_tools()}}, is_stateless);
    if (method != "tools/call") return error_reply(id, ErrorCode::method_not_found, "Method not found");
    const core::Json token = member(meta, "progressToken");
    return call_tool({id, is_identifier(token) ? token : nullptr, is_stateless}, parameters);
}

// A model can mend its own arguments, so a mistake in those is a result and not an error of the protocol.
Session::Action Session::call_tool(ToolCall call, const core::Json& parameters) const {
    const core::Json name = member(parameters, "name");
    const core::Json arguments = member(parameters, "arguments");
    if (!name.is_string() || !has_tool(name.get<std::string>()))
        return error_reply(call.id, ErrorCode::invalid_params, "Unknown tool");
    if (!arguments.is_object() && !arguments.is_null())
        return error_reply(call.id, ErrorCode::invalid_params, "`arguments` must be an object");
    try {
        call.invocation = invocation_for(name.get<std::string>(), arguments, client_);
        return call;
    } catch (const core::RequestError& mistake) {
        return Reply{call.result(fmt::format("error: {} [{}]\n", mistake.what(), mistake.finding().code), true)};
    }
}

}  // namespace pycudadbg::cli::mcp
