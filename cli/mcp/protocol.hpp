// The Model Context Protocol, with no I/O. It has two eras: up to 2025-11-25 a client begins with `initialize`, and
// from 2026-07-28 each request names its own version.
#pragma once

#include <nlohmann/json.hpp>
#include <variant>

#include "cli/mcp/tools.hpp"
#include "core/util/messages.hpp"

namespace pycudadbg::cli::mcp {

inline constexpr std::size_t longest_message = 1U << 20U;

struct Reply {
    core::Json message;
};

struct ToolCall {
    core::Json id;
    core::Json progress_token;  // Null if it wants none.
    bool is_stateless = false;
    Invocation invocation{};

    [[nodiscard]] core::Json result(std::string_view text, bool is_error) const;
    [[nodiscard]] core::Json progress(int seconds) const;
};

struct Cancellation {
    core::Json id;
};

class Session {
public:
    using Action = std::variant<std::monostate, Reply, ToolCall, Cancellation>;

    // `client` is the name by which jobs know us.
    explicit Session(std::string client) : client_(std::move(client)) {}

    Action take(const core::LineSplitter::Line& line);

private:
    Action take_request(const core::Json& id, const std::string& method, const core::Json& parameters);
    [[nodiscard]] Action call_tool(ToolCall call, const core::Json& parameters) const;

    std::string client_;
    bool is_initialized_ = false;
};

}  // namespace pycudadbg::cli::mcp
