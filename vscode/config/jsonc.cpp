#include "vscode/config/jsonc.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/util/text.hpp"

namespace pycudadbg::vscode {
namespace {

constexpr int deepest_nesting = 200;

// The library refuses a tab, and bytes that are not UTF-8, both of which VS Code takes.
std::string string_value(std::string_view quoted) {
    const Json value = Json::parse(core::replace_all(std::string(quoted), "\t", "\\t"), nullptr, false);
    return value.is_string() ? value.get<std::string>() : std::string(quoted.substr(1, quoted.size() - 2));
}

class Parser {
public:
    Parser(std::string_view text, const core::Path& file) : text_(text), file_(file) {}

    std::optional<Node> document() {
        skip_blanks();
        if (rest().empty()) return std::nullopt;
        Node root = value(0);
        skip_blanks();
        if (!rest().empty()) fail("there is more text after the closing bracket");
        return root;
    }

private:
    [[nodiscard]] std::string_view rest() const { return text_.substr(at_); }
    [[noreturn]] void fail(std::string_view cause) const { throw malformed(file_, text_, at_, cause); }

    bool take(std::string_view token) {
        const bool is_next = rest().starts_with(token);
        if (is_next) at_ += token.size();
        return is_next;
    }

    void skip_blanks() {
        // The last three are a byte order mark, and the spaces that web pages and Chinese keyboards give.
        static constexpr auto blanks = std::to_array<std::string_view>(
            {" ", "\n", "\t", "\r", "\f", "\v", "\xef\xbb\xbf", "\xc2\xa0", "\xe3\x80\x80"});
        while (true) {
            if (take("//")) {
                at_ = std::min(text_.find_first_of("\r\n", at_), text_.size());
            } else if (rest().starts_with("/*")) {
                const auto end = text_.find("*/", at_ + 2);
                if (end == std::string_view::npos) fail("this comment is never closed");
                at_ = end + 2;
            } else if (std::ranges::none_of(blanks, [this](std::string_view blank) { return take(blank); })) {
                return;
            }
        }
    }

    Node value(int depth) {
        Node node{.start = at_, .begin = at_};
        if (take("[")) {
            node.kind = Node::Kind::array;
            children(node, "]", depth + 1);
        } else if (take("{")) {
            node.kind = Node::Kind::object;
            children(node, "}", depth + 1);
        } else if (rest().starts_with('"')) {
            string();
        } else {
            const auto word = rest().substr(0, rest().find_first_not_of("+-.0123456789Eabcdefghijklmnopqrstuvwxyz"));
            if (word.empty()) fail(rest().empty() ? "the file ends where a value should be" : "a value should be here");
            if (!Json::accept(word))
                fail(fmt::format("`{}` is not a valid number, true, false or null", word.substr(0, 40)));
            at_ += word.size();
        }
        node.end = at_;
        return node;
    }

    void children(Node& parent, std::string_view closer, int depth) {
        if (depth > deepest_nesting)
            throw too_large(file_, fmt::format("is more than {} levels deep", deepest_nesting));
        for (skip_blanks(); !take(closer); skip_blanks()) {
            if (rest().empty()) fail(fmt::format("the file ends with a `{}` missing", closer));
            if (!parent.children.empty() && !parent.children.back().comma)
                fail(fmt::format("a comma or `{}` should be here", closer));
            Node& child =
                parent.children.emplace_back(parent.kind == Node::Kind::object ? member(depth) : value(depth));
            skip_blanks();
            if (take(",")) child.comma = at_ - 1;
        }
    }

    Node member(int depth) {
        const std::size_t start = at_;
        if (!rest().starts_with('"')) fail("a name in double quotes should be here");
        std::string key = string_value(string());
        skip_blanks();
        if (!take(":")) fail("a colon should be here");
        skip_blanks();
        Node node = value(depth);
        node.start = start;
        node.key = std::move(key);
        return node;
    }

    std::string_view string() {
        const std::size_t start = at_++;
        while (!take("\"")) {
            if (rest().empty() || rest().front() == '\n' || rest().front() == '\r')
                fail("this string is not closed on its line");
            if (rest().front() == '\\') {
                const auto escape = rest().substr(1, 5);
                const bool is_code =
                    escape.starts_with('u') && escape.size() == 5 && core::parse_number<unsigned>(escape.substr(1), 16);
                if (escape.empty() || (!is_code && !core::contains("\"\\/bfnrt", escape.substr(0, 1))))
                    fail("a backslash in a string must be doubled");
                ++at_;
            }
            ++at_;
        }
        return text_.substr(start, at_ - start);
    }

    std::string_view text_;
    const core::Path& file_;
    std::size_t at_ = 0;
};

}  // namespace

std::optional<Node> parse_jsonc(std::string_view text, const core::Path& file) {
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") ||
        text.substr(0, 2).find('\0') != std::string_view::npos) {
        throw malformed(file, text, 0, "it is in UTF-16, and VS Code reads its settings as UTF-8");
    }
    return Parser(text, file).document();
}

Json value_of(const Node& node, std::string_view text) {
    const auto spelling = text.substr(node.begin, node.end - node.begin);
    if (node.kind == Node::Kind::scalar)
        return spelling.starts_with('"') ? Json(string_value(spelling)) : Json::parse(spelling);
    Json value = node.kind == Node::Kind::array ? Json::array() : Json::object();
    for (const Node& child : node.children)
        (value.is_array() ? value.emplace_back() : value[child.key]) = value_of(child, text);
    return value;
}

core::FatalError malformed(const core::Path& file, std::string_view text, std::size_t offset, std::string_view cause) {
    const auto before = core::without_byte_order_mark(text.substr(0, offset));
    const auto line = before.substr(before.find_last_of("\r\n") + 1);
    const auto starts_character = [](char byte) { return (byte & 0xc0) != 0x80; };
    return core::FatalError(
        core::error("vscode.malformed",
                    fmt::format("{}:{}:{}: {}", file.string(),
                                std::max(std::ranges::count(before, '\n'), std::ranges::count(before, '\r')) + 1,
                                std::ranges::count_if(line, starts_character) + 1, cause),
                    "it was left as it is; mend it and run this again"));
}

core::FatalError too_large(const core::Path& file, std::string_view how) {
    return core::FatalError(core::error("vscode.too-large", fmt::format("{} {}", file.string(), how),
                                        "it was left as it is; check that it is the right file"));
}

}  // namespace pycudadbg::vscode
