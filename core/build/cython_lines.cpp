#include "core/build/cython_lines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/binary/function_name.hpp"
#include "core/build/line_marks.hpp"
#include "core/util/expression.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr std::string_view pointer_to_line = "# <<<<<<<<<<<<<<";

struct SourcePlace {
    Path file{};  // Empty for the C itself.
    int line = 0;
    auto operator<=>(const SourcePlace&) const = default;
};

// The name of the function whose definition this line starts, if it does.
std::string_view function_started_by(std::string_view line) {
    if (line.empty() || std::isalpha(static_cast<unsigned char>(line.front())) == 0 || line.ends_with(';')) return {};
    const auto tokens = tokens_of(line);
    const auto name = std::ranges::adjacent_find(
        tokens, [](std::string_view word, std::string_view next) { return word.starts_with("__pyx_") && next == "("; });
    return name == tokens.end() ? std::string_view() : *name;
}

class Marker {
public:
    Marker(const Path& name, std::string_view content, const CythonSourceFinder& find)
        : name_(name), lines_(source_lines_in(content)), find_(find) {}

    std::string mark() {
        std::string text = fmt::format("#line 1 {}\n", quoted_for_compiler(name_));
        for (std::size_t at = 0; at < lines_.size();) {
            const std::size_t end = end_of_comment(at);
            const bool is_code = end == at;
            is_code ? meet_code(lines_[at]) : meet_comment(at, end);
            if (is_code) text += mark_for(at);
            for (const std::size_t next = std::max(end, at + 1); at < next; ++at) text.append(lines_[at]) += '\n';
        }
        return text;
    }

private:
    // `at` itself unless one that quotes a line starts there.
    [[nodiscard]] std::size_t end_of_comment(std::size_t at) const {
        if (!trim(lines_[at]).starts_with("/* \"") || contains(lines_[at], "*/")) return at;
        while (at < lines_.size() && !trim(lines_[at++]).ends_with("*/")) {
        }
        return at;
    }

    void meet_comment(std::size_t first, std::size_t end) {
        quoted_ = place_quoted(std::span(lines_).subspan(first, end - first));
        if (!is_in_function_) definition_ = quoted_.value();
    }

    void meet_code(std::string_view line) {
        if (std::exchange(is_at_end_, line == "}")) {
            is_in_function_ = is_in_body_ = false;
            place_ = {};
        }
        if (const auto function = is_in_function_ ? "" : function_started_by(line); !function.empty()) {
            const bool is_module = function.starts_with("__pyx_pymod_exec_");
            is_in_function_ = true;
            is_in_body_ = is_module || !is_generated_function(function);
            seen_.clear();
            quoted_.reset();
            if (is_module) definition_ = {};
            if (is_in_body_) place_ = definition_;
        }
        const std::string_view code = trim(line);
        if (!is_in_body_ || code.empty()) return;
        if (const auto quoted = std::exchange(quoted_, std::nullopt)) {
            // The line of an `if` or a loop is quoted again where its block ends, though nothing of it runs there.
            const bool only_leaves = code.starts_with("goto ") || code.starts_with('}');
            if (seen_.insert(*quoted).second || !only_leaves) place_ = *quoted;
        }
        if (code == "/* function exit code */" || code.starts_with("/*--- Wrapped vars code")) place_ = definition_;
    }

    std::string mark_for(std::size_t at) {
        const bool is_continuation = at > 0 && lines_[at - 1].ends_with('\\');
        if (is_continuation || (place_.file.empty() && !std::exchange(has_left_c_, false))) return {};
        if (place_.file.empty()) return fmt::format("#line {} {}\n", at + 1, quoted_for_compiler(name_));
        has_left_c_ = true;
        return fmt::format("#line {} {}\n", place_.line, quoted_for_compiler(place_.file));
    }

    // It starts `/* "calc.pyx":4`, and has that line among its neighbours, each after ` * `.
    SourcePlace place_quoted(std::span<const std::string> comment) {
        const std::string_view heading = trim(comment.front()).substr(4);
        const std::size_t end_of_name = heading.rfind("\":");
        const auto pointed =
            std::ranges::find_if(comment, [](const std::string& line) { return line.ends_with(pointer_to_line); });
        if (end_of_name == std::string_view::npos || pointed == comment.end()) return {};
        const int line = parse_number<int>(heading.substr(end_of_name + 2)).value_or(0);

        const auto [source, is_new] = sources_.try_emplace(heading.substr(0, end_of_name));
        auto& [file, lines] = source->second;
        if (is_new) file = find_(source->first);
        if (is_new && !file.empty()) lines = read_source_lines(file).value_or(lines);
        const bool is_same = line > 0 && line <= std::ssize(lines) &&
                             words_of(lines[static_cast<std::size_t>(line) - 1]) == words_of(*pointed);
        return is_same ? SourcePlace{file, line} : SourcePlace{};
    }

    // Cython drops what is not ASCII, and breaks up what would end the comment.
    static std::string words_of(std::string_view line) {
        std::string words =
            replace_all(replace_all(std::string(line), "[inserted by cython to avoid comment closer]", ""),
                        "[inserted by cython to avoid comment start]", "");
        std::erase_if(words, [](unsigned char letter) { return std::isalnum(letter) == 0; });
        return words;
    }

    const Path& name_;
    std::vector<std::string> lines_;
    const CythonSourceFinder& find_;
    std::map<Path, std::pair<Path, std::vector<std::string>>> sources_;

    SourcePlace place_;                  // Of the code that comes next.
    SourcePlace definition_;             // Of the function that it is in.
    std::optional<SourcePlace> quoted_;  // Until the code after the comment is met.
    std::set<SourcePlace> seen_;         // In this function.
    bool is_in_function_ = false;
    bool is_in_body_ = false;  // That function is one of the user's, and no wrapper.
    bool is_at_end_ = false;
    bool has_left_c_ = false;
};

}  // namespace

std::optional<std::string> with_cython_lines(const Path& name, std::string_view content,
                                             const CythonSourceFinder& find) {
    if (!content.starts_with("/* Generated by Cython")) return std::nullopt;
    return Marker(name, content, find).mark();
}

}  // namespace pycudadbg::core
