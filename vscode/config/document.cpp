#include "vscode/config/document.hpp"

#include <algorithm>

#include "core/util/text.hpp"

namespace pycudadbg::vscode {
namespace {

std::string spelling_of(const Json& scalar) { return scalar.dump(-1, ' ', false, Json::error_handler_t::replace); }

bool fits_one_line(const Json& value) {
    constexpr std::size_t longest = 70;
    return !value.is_structured() || value.empty() ||
           (value.is_array() && spelling_of(value).size() <= longest &&
            std::none_of(value.begin(), value.end(), [](const Json& each) { return each.is_structured(); }));
}

}  // namespace

Document::Document(std::string text, core::Path file) : text_(std::move(text)), file_(std::move(file)) {
    if (const auto first = text_.find_first_of("\r\n"); first != std::string::npos) {
        line_end_ = text_.compare(first, 2, "\r\n") == 0 ? "\r\n" : text_.substr(first, 1);
    }
    if (auto root = parse_jsonc(text_, file_)) {
        root_ = std::move(*root);
    } else {
        const bool ends_line =
            core::without_byte_order_mark(text_).empty() || text_.ends_with('\n') || text_.ends_with('\r');
        splice(text_.size(), text_.size(), (ends_line ? "" : line_end_) + "{}" + line_end_);
    }
    if (root_.kind != Node::Kind::object) throw wrong_shape(root_, "it should be an object, in braces");
    if (!root_.children.empty() && starts_line(root_.children.front().start)) {
        const std::string used = indentation_of_line_at(root_.children.front().start);
        if (!used.empty()) indent_ = used;
    }
}

const Node* Document::find(const Route& route) const {
    const Node* node = &root_;
    for (const auto& step : route) {
        const auto& children = node->children;
        if (const auto* index = std::get_if<std::size_t>(&step)) {
            if (node->kind != Node::Kind::array || *index >= children.size()) return nullptr;
            node = &children[*index];
        } else {
            const auto last =
                std::ranges::find(children.rbegin(), children.rend(), std::get<std::string>(step), &Node::key);
            if (node->kind != Node::Kind::object || last == children.rend()) return nullptr;
            node = &*last;
        }
    }
    return node;
}

Json Document::value(const Route& route) const {
    const Node* node = find(route);
    return node != nullptr ? value_of(*node, text_) : Json();
}

bool Document::has_comment_inside(const Route& route) const {
    const auto has_comment = [this](const Node& node, const auto& recurse) -> bool {
        const auto has_slash = [this](std::size_t from, std::size_t to) { return text_.find('/', from) < to; };
        std::size_t at = node.begin;
        for (const Node& child : node.children) {
            if (has_slash(std::exchange(at, child.end), child.begin) || recurse(child, recurse)) return true;
        }
        return node.kind != Node::Kind::scalar && has_slash(at, node.end);
    };
    return has_comment(*find(route), has_comment);
}

void Document::set(const Route& route, const Json& wanted) {
    const Node* node = find(route);
    if (node == nullptr) {
        const auto* key = std::get_if<std::string>(&route.back());
        return append(*find({route.begin(), route.end() - 1}), key != nullptr ? std::optional(*key) : std::nullopt,
                      wanted);
    }
    const Json present = value(route);
    if (present == wanted) return;
    // Part by part, so that the user's comments between the parts stay.
    if (present.is_array() && wanted.is_array()) {
        for (std::size_t index = 0; index < wanted.size(); ++index) set(route / index, wanted[index]);
        while (find(route / wanted.size()) != nullptr) remove(route / wanted.size());
    } else if (present.is_object() && wanted.is_object()) {
        for (const auto& member : wanted.items()) set(route / member.key(), member.value());
        for (const auto& member : present.items()) {
            while (!wanted.contains(member.key()) && find(route / member.key()) != nullptr)
                remove(route / member.key());
        }
    } else {
        splice(node->begin, node->end, format(wanted, indentation_of_line_at(node->start)));
    }
}

void Document::remove(const Route& route) {
    const Node& node = *find(route);
    const auto& siblings = find({route.begin(), route.end() - 1})->children;
    // One with no comma is the last, and its comma is the one before it.
    const auto comma = node.comma || siblings.size() == 1 ? node.comma : siblings[siblings.size() - 2].comma;
    std::size_t begin = node.start;
    std::size_t end = node.end;
    if (comma && *comma >= end) text_.erase(*comma, 1);
    const auto after = text_.find_first_not_of(" \t", end);
    if (starts_line(begin) && text_.compare(after, line_end_.size(), line_end_) == 0) {
        begin -= indentation_of_line_at(begin).size();
        end = after + line_end_.size();
    }
    text_.erase(begin, end - begin);
    if (comma && *comma < begin) text_.erase(*comma, 1);
    splice(0, 0, "");
}

void Document::append(const Node& parent, const std::optional<std::string>& key, const Json& value) {
    const Node* last = parent.children.empty() ? nullptr : &parent.children.back();
    const std::string label = key ? spelling_of(*key) + ": " : "";
    if (last != nullptr && !starts_line(last->start) && fits_one_line(value)) {
        return splice(last->end, last->end, ", " + label + format(value, ""));
    }
    const std::string outer = indentation_of_line_at(parent.begin);
    const std::string inner =
        last != nullptr && starts_line(last->start) ? indentation_of_line_at(last->start) : outer + indent_;
    std::string addition =
        line_end_ + inner + label + format(value, inner) + (last != nullptr && last->comma ? "," : "");

    // After any comments, at the end of the last line that has something on it.
    const std::size_t closer = parent.end - 1;
    const std::size_t at = std::min(text_.find_first_of("\r\n", text_.find_last_not_of(" \t\r\n", closer - 1)), closer);
    if (at == closer) addition += line_end_ + outer;
    text_.insert(at, addition);
    const bool needs_comma = last != nullptr && !last->comma;
    splice(needs_comma ? last->end : 0, needs_comma ? last->end : 0, needs_comma ? "," : "");
}

void Document::splice(std::size_t begin, std::size_t end, std::string_view replacement) {
    text_.replace(begin, end - begin, replacement);
    root_ = parse_jsonc(text_, file_).value();
}

std::string Document::format(const Json& value, std::string_view indentation) const {
    if (!value.is_structured() || value.empty()) return spelling_of(value);
    const std::string inner = std::string(indentation) + indent_;
    std::vector<std::string> parts;
    for (const auto& member : value.items()) {
        parts.push_back((value.is_object() ? spelling_of(member.key()) + ": " : "") + format(member.value(), inner));
    }
    if (fits_one_line(value)) return '[' + core::join(parts, ", ") + ']';
    const std::string body =
        line_end_ + inner + core::join(parts, ',' + line_end_ + inner) + line_end_ + std::string(indentation);
    return value.is_array() ? '[' + body + ']' : '{' + body + '}';
}

std::string Document::indentation_of_line_at(std::size_t offset) const {
    const std::size_t start = offset == 0 ? 0 : text_.find_last_of("\r\n", offset - 1) + 1;
    return text_.substr(start, text_.find_first_not_of(" \t", start) - start);
}

bool Document::starts_line(std::size_t offset) const {
    const auto before = text_.find_last_not_of(" \t", offset - 1);
    return text_[before] == '\n' || text_[before] == '\r';
}

}  // namespace pycudadbg::vscode
