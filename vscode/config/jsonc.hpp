// JSON with comments and trailing commas, as VS Code reads it, parsed into places in its text.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "core/util/files.hpp"

namespace pycudadbg::vscode {

using Json = nlohmann::ordered_json;

inline constexpr std::size_t largest_file = 8U << 20U;

struct Node {
    enum class Kind { scalar, array, object };

    Kind kind = Kind::scalar;
    std::size_t start = 0;  // Of its key, if it has one.
    std::size_t begin = 0;  // Of its value.
    std::size_t end = 0;
    std::optional<std::size_t> comma{};  // The one that follows it.
    std::string key{};
    std::vector<Node> children{};
};

// Nothing for a text that has only comments. Throws core::FatalError, which names `file`, if it cannot be read for
// certain.
std::optional<Node> parse_jsonc(std::string_view text, const core::Path& file);

Json value_of(const Node& node, std::string_view text);

core::FatalError malformed(const core::Path& file, std::string_view text, std::size_t offset, std::string_view cause);
core::FatalError too_large(const core::Path& file, std::string_view how);

}  // namespace pycudadbg::vscode
