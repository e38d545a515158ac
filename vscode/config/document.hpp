#pragma once

#include <variant>

#include "vscode/config/jsonc.hpp"

namespace pycudadbg::vscode {

// Keys and indices, from the root.
using Route = std::vector<std::variant<std::string, std::size_t>>;

inline Route operator/(Route route, Route::value_type step) {
    route.push_back(std::move(step));
    return route;
}

// One of the user's files, whose root is an object. An edit changes no byte that it does not have to,
// and new text follows the file's indentation and line ends.
class Document {
public:
    // A text with no value gains an empty object. Throws core::FatalError if it cannot be read for certain.
    Document(std::string text, core::Path file);

    [[nodiscard]] const std::string& text() const { return text_; }

    // Null if there is nothing there. Of two equal keys the last counts, as in VS Code.
    [[nodiscard]] const Node* find(const Route& route) const;
    [[nodiscard]] Json value(const Route& route) const;
    [[nodiscard]] bool has_comment_inside(const Route& route) const;

    // Makes the value there this one, by the fewest changes. Its parent must exist; an index past the end appends.
    void set(const Route& route, const Json& wanted);
    void remove(const Route& route);

    [[nodiscard]] core::FatalError wrong_shape(const Node& node, std::string_view cause) const {
        return malformed(file_, text_, node.start, cause);
    }

private:
    void append(const Node& parent, const std::optional<std::string>& key, const Json& value);
    void splice(std::size_t begin, std::size_t end, std::string_view replacement);
    [[nodiscard]] std::string format(const Json& value, std::string_view indentation) const;
    [[nodiscard]] std::string indentation_of_line_at(std::size_t offset) const;
    [[nodiscard]] bool starts_line(std::size_t offset) const;

    std::string text_;
    core::Path file_;
    Node root_;
    std::string line_end_ = "\n";
    std::string indent_ = "    ";
};

}  // namespace pycudadbg::vscode
