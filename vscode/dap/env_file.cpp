// The syntax is python-dotenv's, with VS Code's `\${`. As in a shell, nothing is expanded in single quotes.
#include "vscode/dap/env_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "core/util/text.hpp"

namespace pycudadbg::vscode::dap {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::string_view blanks = " \t";

core::FatalError bad_env_file(const core::Path& file, std::string_view why, std::string remedy) {
    return core::FatalError(
        core::error("dap.bad-env-file", fmt::format("{} {}", file.string(), why), std::move(remedy)));
}

bool can_be_set(std::string_view name) {
    return !name.empty() && std::ranges::all_of(name, [](char letter) { return letter > ' ' && letter <= '~'; }) &&
           name.find_first_of("\"'#") == npos;
}

bool is_plain_name(std::string_view name) {
    return !name.empty() && std::ranges::all_of(name, [](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
    });
}

// Of the "${" that the text starts with.
std::size_t closing_brace(std::string_view text) {
    int depth = 0;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (text.substr(at).starts_with("${")) ++depth;
        if (text[at] == '}' && --depth == 0) return at;
    }
    return npos;
}

class EnvFileReader {
public:
    EnvFileReader(const core::Path& file, std::string_view text, core::Environment& environment)
        : file_(file), text_(text), rest_(text), environment_(environment) {}

    void apply() {
        for (skip(" \t\n"); !rest_.empty(); skip(" \t\n")) {
            assignment_at_ = text_.size() - rest_.size();
            if (rest_.starts_with('#')) {
                take_until("\n");
            } else {
                const std::string name = take_name();
                environment_.set(name, take_value());
            }
        }
    }

private:
    [[nodiscard]] core::FatalError problem(std::string_view what, std::string remedy) const {
        const auto line = 1 + std::ranges::count(text_.substr(0, assignment_at_), '\n');
        return bad_env_file(file_, fmt::format("{} on line {}", what, line), std::move(remedy));
    }

    void skip(std::string_view letters) {
        rest_.remove_prefix(std::min(rest_.find_first_not_of(letters), rest_.size()));
    }

    std::string_view take_until(std::string_view letters) {
        const std::string_view taken = rest_.substr(0, rest_.find_first_of(letters));
        rest_.remove_prefix(taken.size());
        return taken;
    }

    std::string take_name() {
        std::string_view name = core::trim(take_until("=\n"));
        if (const auto [first, more] = core::split_word(name); first == "export" && !more.empty()) name = more;
        if (name.size() > 2 && name.starts_with('\'') && name.ends_with('\'')) name = name.substr(1, name.size() - 2);
        if (!rest_.starts_with('=') || !can_be_set(name)) throw problem("sets nothing", "write NAME=VALUE");
        rest_.remove_prefix(1);
        return std::string(name);
    }

    std::string take_value() {
        if (const auto start = rest_.find_first_not_of(blanks);
            start != npos && core::contains("'\"", rest_.substr(start, 1)))
            return take_quoted();
        const std::string_view line = take_until("\n");
        return expanded(core::trim(line.substr(0, std::min(line.find(" #"), line.find("\t#")))), 0);
    }

    // It may span lines.
    std::string take_quoted() {
        skip(blanks);
        const char quote = rest_.front();
        const std::string_view escapes = quote == '"' ? R"(\'"abfnrtv)" : R"(\')";
        constexpr std::string_view meanings = "\\'\"\a\b\f\n\r\t\v";
        std::string value;
        for (rest_.remove_prefix(1); !rest_.starts_with(quote);) {
            if (rest_.empty())
                throw problem("has a quote that is not closed", fmt::format("end the value with {}", quote));
            const std::size_t escape = rest_.size() > 1 && rest_.front() == '\\' ? escapes.find(rest_[1]) : npos;
            value += escape == npos ? rest_.front() : meanings[escape];
            rest_.remove_prefix(escape == npos ? 1 : 2);
        }
        rest_.remove_prefix(1);
        if (const std::string_view more = core::trim(take_until("\n")); !more.empty() && !more.starts_with('#'))
            throw problem("has text after the closing quote", "put the whole value in one pair of quotes");
        return quote == '"' ? expanded(value, 0) : value;
    }

    [[nodiscard]] std::string expanded(std::string_view text, int depth) const {
        std::string result;
        for (std::size_t open = 0; (open = text.find("${")) != npos;) {
            const bool is_escaped = open > 0 && text[open - 1] == '\\';
            result += text.substr(0, is_escaped ? open - 1 : open);
            text.remove_prefix(open);
            const std::size_t close = is_escaped ? npos : closing_brace(text);
            if (!is_escaped && close == npos) break;
            result += is_escaped ? "${" : variable(text.substr(2, close - 2), depth);
            text.remove_prefix(is_escaped ? 2 : close + 1);
        }
        return result.append(text);
    }

    [[nodiscard]] std::string variable(std::string_view reference, int depth) const {
        constexpr int deepest = 16;
        const std::size_t mark = reference.find(":-");
        const std::string name(reference.substr(0, mark));
        if (environment_.has(name)) return environment_.get(name);
        if (!is_plain_name(name) || depth == deepest) {
            throw problem(fmt::format("has ${{{}}}, which is not understood,", reference),
                          R"(write ${NAME} or ${NAME:-DEFAULT}, or \${ to keep the text)");
        }
        return mark == npos ? "" : expanded(reference.substr(mark + 2), depth + 1);
    }

    const core::Path& file_;
    std::string_view text_;
    std::string_view rest_;
    std::size_t assignment_at_ = 0;
    core::Environment& environment_;
};

}  // namespace

void apply_env_file(const core::Path& file, core::Environment& environment) {
    const auto lines = core::read_source_lines(file);
    if (!lines) throw bad_env_file(file, "cannot be read", "create it, or take \"envFile\" out of launch.json");
    const std::string text = core::join(*lines, "\n");
    if (text.find('\0') != npos) throw bad_env_file(file, "is in UTF-16, or is not text", "save it as UTF-8");
    EnvFileReader(file, text, environment).apply();
}

}  // namespace pycudadbg::vscode::dap
