#include "core/util/python_text.hpp"

#include <algorithm>
#include <array>
#include <climits>

#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// Follows Python's strings and brackets from one line to the next.
class Statements {
public:
    // Whether one starts on this line, which must be the next.
    bool starts_in(std::string_view line) {
        const bool is_start = quote_.empty() && depth_ == 0 && !is_continued_;
        const bool was_in_string = is_in_long_string();
        has_closed_string_ = false;
        for (std::string_view rest = line; !rest.empty() && (!quote_.empty() || rest.front() != '#');) {
            rest.remove_prefix(std::min(take(rest), rest.size()));
            has_closed_string_ = has_closed_string_ || (was_in_string && quote_.empty());
        }
        is_continued_ = line.ends_with('\\');
        if (quote_.size() == 1 && !is_continued_) quote_ = {};
        return is_start;
    }

    [[nodiscard]] bool is_in_long_string() const { return quote_.size() == 3; }
    // Whether one that was open at the start of the last line has ended there.
    [[nodiscard]] bool has_closed_string() const { return has_closed_string_; }

private:
    std::size_t take(std::string_view rest) {
        if (!quote_.empty()) {
            if (rest.starts_with(quote_)) return std::exchange(quote_, {}).size();
            return rest.front() == '\\' ? 2 : 1;
        }
        for (const std::string_view quote : {R"(""")", "'''", "\"", "'"}) {
            if (rest.starts_with(quote)) return (quote_ = quote).size();
        }
        const std::string_view letter = rest.substr(0, 1);
        depth_ =
            std::max(0, depth_ + static_cast<int>(contains("([{", letter)) - static_cast<int>(contains(")]}", letter)));
        return 1;
    }

    std::string_view quote_;
    int depth_ = 0;
    bool is_continued_ = false;
    bool has_closed_string_ = false;
};

struct PythonText {
    explicit PythonText(const Path& file)
        : lines(read_source_lines(file).value_or(std::vector<std::string>{})), statements(python_statements(lines)) {}

    [[nodiscard]] auto from_line(int line) const {
        return std::ranges::find_if(statements, [&](const PythonStatement& each) { return each.lines.last >= line; });
    }
    [[nodiscard]] const std::string& start_of(const PythonStatement& statement) const {
        return lines[static_cast<std::size_t>(statement.lines.first) - 1];
    }
    [[nodiscard]] bool starts_with(const PythonStatement& statement, std::string_view text) const {
        return trim(start_of(statement)).starts_with(text);
    }

    std::vector<std::string> lines;
    std::vector<PythonStatement> statements;
};

bool is_docstring(std::string_view start) {
    const std::size_t quote = start.find_first_not_of(" \trRuU");
    return quote != std::string_view::npos && (start[quote] == '"' || start[quote] == '\'');
}

LineRange code_string_around(std::span<const std::string> lines, int line) {
    for (const LineRange& string : code_strings(lines)) {
        if (string.first < line && line < string.last) return string;
    }
    return {};
}

}  // namespace

std::vector<PythonStatement> python_statements(std::span<const std::string> lines) {
    std::vector<PythonStatement> statements;
    Statements lexer;
    for (int number = 0; const std::string& line : lines) {
        ++number;
        const bool was_in_string = lexer.is_in_long_string();
        if (lexer.starts_in(line)) {
            if (trim(line).empty() || trim(line).starts_with('#')) continue;
            statements.push_back({{number, number}});
        }
        if (statements.empty()) continue;
        auto& [range, strings] = statements.back();
        range.last = number;
        if (was_in_string) strings.back().last = number;
        if (lexer.is_in_long_string() && (!was_in_string || lexer.has_closed_string()))
            strings.push_back({number, number});
    }
    return statements;
}

std::vector<LineRange> code_strings(std::span<const std::string> lines) {
    const auto is_code = [](std::string_view line) {
        const std::string_view code = trim(line.substr(0, line.find("//")));
        return contains(code, "__global__") || contains(code, "__device__") ||
               (code.ends_with(';') && code.find_first_of("(=") != std::string_view::npos);
    };
    std::vector<LineRange> strings;
    for (const auto& [range, long_strings] : python_statements(lines)) {
        if (is_docstring(lines[static_cast<std::size_t>(range.first) - 1])) continue;
        std::ranges::copy_if(long_strings, std::back_inserter(strings), [&](const LineRange& string) {
            return std::any_of(lines.begin() + string.first - 1, lines.begin() + string.last, is_code);
        });
    }
    return strings;
}

LineRange code_string_around(const Path& file, int line) {
    const auto lines = file.extension() == ".py" ? read_source_lines(file) : std::nullopt;
    return lines ? code_string_around(*lines, line) : LineRange{};
}

LineRange lines_meant_by(const Path& file, int line) {
    if (file.extension() != ".py") return {line, INT_MAX};
    const PythonText text(file);
    if (text.lines.empty()) return {line, line};  // A notebook's cell.
    if (const LineRange string = code_string_around(text.lines, line); string.contains(line))
        return {line, string.last};
    const auto statement = text.from_line(line);
    if (statement == text.statements.end() || !statement->long_strings.empty()) return {};
    const bool is_definition = text.starts_with(*statement, "def ") || text.starts_with(*statement, "@");
    return is_definition ? LineRange{} : statement->lines;
}

int first_statement_in_function(const Path& file, int line) {
    const PythonText text(file);
    auto statement = text.from_line(line);
    const auto end = text.statements.end();
    while (statement != end && text.starts_with(*statement, "@")) ++statement;
    if (statement == end || !text.starts_with(*statement, "def ") || ++statement == end) return 0;
    if (is_docstring(text.start_of(*statement))) ++statement;
    return statement == end ? 0 : statement->lines.first;
}

std::string decorators_around(const Path& file, int line) {
    const PythonText text(file);
    const auto here = text.from_line(line);
    if (here == text.statements.end()) return {};
    const auto indentation_of = [&](const PythonStatement& each) {
        return text.start_of(each).find_first_not_of(" \t");
    };
    std::size_t indentation = indentation_of(*here);
    auto earlier = std::reverse_iterator(here);
    for (bool is_header = false; earlier != text.statements.rend() && !is_header; ++earlier) {
        is_header = indentation_of(*earlier) < indentation && text.starts_with(*earlier, "def ");
        indentation = std::min(indentation, indentation_of(*earlier));
    }
    std::string decorators;
    for (; earlier != text.statements.rend() && text.starts_with(*earlier, "@"); ++earlier)
        decorators += text.start_of(*earlier);
    return decorators;
}

}  // namespace pycudadbg::core
