#include "core/cuda/preprocessed_source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "core/build/line_marks.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

bool is_in_identifier(char letter) {
    const auto byte = static_cast<unsigned char>(letter);
    return std::isalnum(byte) != 0 || letter == '_' || byte >= 0x80;
}

bool is_one_of(std::string_view token, std::initializer_list<std::string_view> choices) {
    return std::ranges::count(choices, token) > 0;
}

std::size_t length_of_quoted(std::string_view text) {
    std::size_t at = 1;
    while (at < text.size() && text[at] != text.front() && text[at] != '\n') at += text[at] == '\\' ? 2 : 1;
    return at + 1;
}

// The text starts with its R".
std::size_t length_of_raw_string(std::string_view text) {
    const std::size_t open = text.find('(');
    const std::string end = fmt::format("){}\"", text.substr(2, open - 2));
    const std::size_t close = text.find(end, open);
    return close == std::string_view::npos ? text.size() : close + end.size();
}

std::string_view first_token_of(std::string_view text) {
    if (text.front() == '#') return text.substr(0, text.find('\n'));
    if (text.front() == '"' || text.front() == '\'') return text.substr(0, length_of_quoted(text));
    if (!is_in_identifier(text.front()))
        return text.substr(0, text.starts_with("::") || text.starts_with("->") ? 2 : 1);
    const bool is_number = std::isdigit(static_cast<unsigned char>(text.front())) != 0;
    std::size_t size = 0;
    while (size < text.size() && (is_in_identifier(text[size]) || (is_number && text[size] == '\''))) ++size;
    if (text.substr(size - 1).starts_with("R\"")) size += length_of_raw_string(text.substr(size - 1)) - 1;
    return text.substr(0, size);
}

// Follows a file's tokens, to tell where statements start. It knows no types, so it can be wrong; the compiler then
// refuses what was put there.
class StatementTracker {
public:
    [[nodiscard]] bool is_in_function() const { return std::ranges::any_of(brackets_, &Bracket::holds_statements); }
    [[nodiscard]] bool has_just_opened_block() const { return previous_ == "{" && brackets_.back().holds_statements; }

    // Whether a statement can go before this token, and if so whether as a lone body.
    [[nodiscard]] std::optional<bool> room_before(std::string_view token) const {
        if (!brackets_.back().holds_statements || is_one_of(token, {"else", "case", "default", "catch", "{"}))
            return std::nullopt;
        if (has_ended_header_ || is_one_of(previous_, {"else", "do"})) return true;
        return is_between_statements_ ? std::optional(false) : std::nullopt;
    }

    void take(std::string_view token) {
        const bool was_between = std::exchange(is_between_statements_, false);
        const bool had_ended_header = std::exchange(has_ended_header_, false);
        if (was_between) brackets_.back().statement = token;
        if (token == "->" && previous_ == ")") brackets_.back().has_trailing_type = true;
        if (token == "{") {
            is_between_statements_ = opens_block(was_between || had_ended_header);
            brackets_.push_back({.holds_statements = is_between_statements_,
                                 .is_statement = was_between || had_ended_header || previous_ == "else"});
        } else if (token == "(" || token == "[") {
            brackets_.push_back({.is_header = is_one_of(previous_, {"if", "for", "while", "switch", "constexpr"})});
        } else if (is_one_of(token, {")", "]", "}"}) && brackets_.size() > 1) {
            has_ended_header_ = brackets_.back().is_header;
            is_between_statements_ = brackets_.back().is_statement;
            brackets_.pop_back();
        } else if (token == ";" ||
                   (token == ":" && is_one_of(brackets_.back().statement, {"case", "default", previous_}))) {
            is_between_statements_ = true;
            brackets_.back().has_trailing_type = false;
        }
        previous_ = token;
    }

private:
    struct Bracket {
        bool holds_statements = false;
        bool is_statement = false;  // Unlike a lambda's body, after which its expression goes on.
        bool is_header = false;
        bool has_trailing_type = false;
        std::string_view statement{};  // The first token of the one that is under way in it.
    };

    bool opens_block(bool may_start_statement) {
        Bracket& outer = brackets_.back();
        return std::exchange(outer.has_trailing_type, false) || (outer.holds_statements && may_start_statement) ||
               is_one_of(previous_, {")", "}", "else", "do", "const", "noexcept", "override", "mutable"});
    }

    std::vector<Bracket> brackets_{{}};
    std::string_view previous_;
    bool is_between_statements_ = true;
    bool has_ended_header_ = false;
};

// Finds the spots for one place, as the tokens of its file come by.
class SpotFinder {
public:
    explicit SpotFinder(const SourceLine& place) : place_(place) {}

    void take(std::string_view token, int line, std::size_t offset, bool is_last_on_line) {
        if (line < place_.line) state_ = State::before;
        if (state_ == State::before && line >= place_.line)
            state_ = place_.starts_function || !statements_.is_in_function() ? State::in_signature : State::on_line;
        if (state_ == State::in_signature && statements_.has_just_opened_block() && has_passed_token_)
            state_ = State::in_body;
        if (state_ == State::on_line && line > place_.line)
            state_ = statements_.has_just_opened_block() && is_only_brace_ ? State::in_body : State::done;

        const auto room = statements_.room_before(token);
        const bool is_here =
            state_ == State::in_body || (state_ == State::on_line && (token != "}" || is_last_on_line));
        if (room && is_here) {
            spots.push_back({offset, *room});
            state_ = State::done;
        }
        if (state_ == State::on_line) is_only_brace_ = token == "{" && !has_passed_token_;
        has_passed_token_ = state_ != State::before;
        statements_.take(token);
    }

    std::vector<PreprocessedSource::Spot> spots;

private:
    enum class State { before, on_line, in_signature, in_body, done };

    const SourceLine& place_;
    StatementTracker statements_;
    State state_ = State::before;
    bool has_passed_token_ = false;
    bool is_only_brace_ = false;
};

}  // namespace

PreprocessedSource::PreprocessedSource(std::string_view text, const Path& folder) {
    for (const std::string_view line : split(text, '\n')) {
        const auto [number, rest] =
            line.starts_with("# ") ? split_word(line.substr(2)) : std::pair<std::string_view, std::string_view>{};
        const std::size_t quote = rest.rfind('"');
        if (const auto first_line = parse_number<int>(number); first_line && rest.starts_with('"') && quote > 0) {
            const std::string name = c_unescape(rest.substr(1, quote - 1));
            const Path file = name.starts_with('<') ? Path(name) : (folder / name).lexically_normal();
            text_ += fmt::format("# {} {}{}\n", number, quoted_for_compiler(file), rest.substr(quote + 1));
            stretches_.push_back({file, *first_line, text_.size(), text_.size()});
            continue;
        }
        if (line.starts_with("#define ") || line.starts_with("#undef ")) {
            macros_.emplace_back(text_.size(), line);
        } else {
            text_ += line;
        }
        text_ += '\n';
        if (!stretches_.empty()) stretches_.back().end = text_.size();
    }
}

std::vector<PreprocessedSource::Spot> PreprocessedSource::spots_for(const SourceLine& place) const {
    SpotFinder finder(place);
    for (const Stretch& stretch : stretches_) {
        if (stretch.file != place.file) continue;
        int line = stretch.first_line;
        for (auto rest = std::string_view(text_).substr(stretch.begin, stretch.end - stretch.begin); !rest.empty();) {
            const std::string_view token = first_token_of(rest);
            rest.remove_prefix(token.size());
            if (!trim(token).empty() && token.front() != '#')
                finder.take(token, line, token.data() - text_.data(), trim(rest.substr(0, rest.find('\n'))).empty());
            line += static_cast<int>(std::ranges::count(token, '\n'));
        }
    }
    return finder.spots;
}

std::string PreprocessedSource::macros_at(const Spot& spot) const {
    std::string lines;
    for (const auto& [offset, line] : macros_) {
        if (offset <= spot.offset) lines += line + '\n';
    }
    return lines;
}

std::string PreprocessedSource::with(std::vector<Insertion> insertions) const {
    std::string text = text_;
    std::ranges::stable_sort(insertions, std::greater{}, [](const Insertion& each) { return each.spot.offset; });
    for (int label = 0; const auto& [spot, statement] : insertions) {
        // This form leaves the body a single statement, to which no `else` can be added by mistake.
        text.insert(
            spot.offset,
            spot.is_lone_body
                ? fmt::format(" if (true) {{ {0} goto __pycudadbg_{1}; }} else __pycudadbg_{1}: ", statement, ++label)
                : fmt::format(" {{ {} }} ", statement));
    }
    return text;
}

}  // namespace pycudadbg::core
