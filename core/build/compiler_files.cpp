#include "core/build/compiler_files.hpp"

#include <algorithm>

#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr std::string_view blanks = " \t\r\n\f\v";
constexpr std::string_view shell_quotes = "\"'";
constexpr std::string_view nvcc_quotes = "\"";

// Follows quotes and backslashes through a text, a letter at a time.
class Quoting {
public:
    enum class Letter { syntax, quoted, bare };

    explicit Quoting(std::string_view quotes) : quotes_(quotes) {}

    Letter take(char letter) {
        if (std::exchange(is_escaped_, false)) return Letter::quoted;
        if (letter == '\\') {
            is_escaped_ = true;
        } else if (open_quote_ == '\0' && quotes_.find(letter) != std::string_view::npos) {
            open_quote_ = letter;
        } else if (open_quote_ != '\0' && letter == open_quote_) {
            open_quote_ = '\0';
        } else {
            return open_quote_ == '\0' ? Letter::bare : Letter::quoted;
        }
        return Letter::syntax;
    }

private:
    std::string_view quotes_;
    char open_quote_ = '\0';
    bool is_escaped_ = false;
};

class Expansion {
public:
    void add(const Words& words) {
        for (auto word = words.begin(); word != words.end(); ++word) {
            const std::string name = word->substr(0, word->find('='));
            const bool names_files = name == "--options-file" || name == "-optf";
            if (names_files && name != *word) {
                add_options_files(word->substr(name.size() + 1));
            } else if (names_files && word + 1 != words.end()) {
                add_options_files(*++word);
            } else if (!word->starts_with('@') || !add_file(word->substr(1), parse_response_file)) {
                result.push_back(*word);
            }
        }
    }

    Words result;

private:
    void add_options_files(const std::string& list) {
        for (const auto file : split(list, ',')) {
            if (!add_file(file, parse_options_file)) result.push_back("--options-file=" + std::string(file));
        }
    }

    bool add_file(const Path& file, Words (&parse)(std::string_view)) {
        const auto content = files_left_-- > 0 ? read_file(file) : std::nullopt;
        if (content) add(parse(*content));
        return content.has_value();
    }

    int files_left_ = 200;  // A file can name itself.
};

std::vector<std::string_view> split_outside(std::string_view quotes, std::string_view text,
                                            std::string_view separators) {
    std::vector<std::string_view> pieces;
    Quoting quoting(quotes);
    for (std::size_t start = 0, at = 0; at <= text.size(); ++at) {
        const bool is_end = at == text.size() || (quoting.take(text[at]) == Quoting::Letter::bare &&
                                                  separators.find(text[at]) != std::string_view::npos);
        if (!is_end) continue;
        if (at > start) pieces.push_back(text.substr(start, at - start));
        start = at + 1;
    }
    return pieces;
}

std::string without_quoting(std::string_view quotes, std::string_view piece) {
    std::string word;
    Quoting quoting(quotes);
    for (const char letter : piece) {
        if (quoting.take(letter) != Quoting::Letter::syntax) word += letter;
    }
    return word;
}

std::string without_unescaped_double_quotes(std::string_view word) {
    std::string rest;
    bool is_escaped = false;
    for (const char letter : word) {
        if (letter != '"' || is_escaped) rest += letter;
        is_escaped = letter == '\\' && !is_escaped;
    }
    return rest;
}

}  // namespace

std::vector<std::string_view> split_unquoted(std::string_view text, std::string_view separators) {
    return split_outside(shell_quotes, text, separators);
}

std::string unquote(std::string_view piece) { return without_quoting(shell_quotes, piece); }

// nvcc takes double quotes off twice, and a single quote is a letter like any other.
Words parse_options_file(std::string_view content) {
    Words words;
    for (const auto piece : split_outside(nvcc_quotes, without_byte_order_mark(content), blanks))
        words.push_back(without_unescaped_double_quotes(without_quoting(nvcc_quotes, piece)));
    return words;
}

Words parse_options_variable(std::string_view value) {
    const auto pieces = split_outside(nvcc_quotes, value, blanks);
    return {pieces.begin(), pieces.end()};
}

Words parse_response_file(std::string_view content) {
    Words words;
    for (const auto piece : split_unquoted(without_byte_order_mark(content), blanks)) words.push_back(unquote(piece));
    return words;
}

std::string format_response_file(const Words& words) {
    std::string content;
    for (const std::string& word : words) {
        content += '"' + replace_all(replace_all(word, "\\", "\\\\"), "\"", "\\\"") + "\"\n";
    }
    return content;
}

Words expand_response_files(const Words& words) {
    Expansion expansion;
    expansion.add(words);
    return std::move(expansion.result);
}

std::vector<Path> parse_dependency_file(std::string_view content) {
    std::vector<Path> prerequisites;
    std::string name;
    bool is_after_colon = false;
    const auto end_name = [&] {
        if (is_after_colon && !name.empty()) prerequisites.emplace_back(name);
        name.clear();
    };
    for (std::size_t at = 0; at < content.size(); ++at) {
        const char letter = content[at];
        const char next = at + 1 < content.size() ? content[at + 1] : '\n';
        if ((letter == '\\' && (next == ' ' || next == '#')) || (letter == '$' && next == '$')) {
            name += content[++at];
        } else if (letter == '\\' && next == '\n') {
            end_name();
            ++at;
        } else if (letter == ':' && !is_after_colon && (next == ' ' || next == '\n')) {
            end_name();
            is_after_colon = true;
        } else if (letter == ' ' || letter == '\t' || letter == '\n') {
            end_name();
            is_after_colon = is_after_colon && letter != '\n';
        } else {
            name += letter;
        }
    }
    end_name();
    return prerequisites;
}

}  // namespace pycudadbg::core
