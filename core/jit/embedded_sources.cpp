#include "core/jit/embedded_sources.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "core/build/line_marks.hpp"
#include "core/util/cpp_comments.hpp"
#include "core/util/python_text.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// The rest may have been changed by a format or a template.
constexpr double least_share_of_equal_lines = 0.5;

// Without what indentation, escapes and the doubled braces of a format could change.
std::string essence_of(std::string_view line) {
    std::string essence;
    for (const char letter : line) {
        const bool is_doubled = (letter == '{' || letter == '}') && essence.ends_with(letter);
        if (!is_doubled && letter != '\\' && std::isspace(static_cast<unsigned char>(letter)) == 0) essence += letter;
    }
    return essence;
}

bool has_words(const std::string& line) {
    return std::ranges::any_of(line, [](unsigned char letter) { return std::isalnum(letter) != 0; });
}

using Essences = std::vector<std::string>;

// The lines of a text that stand for those of a literal.
struct Match {
    std::size_t literal = 0;
    std::map<std::size_t, std::size_t> lines{};  // By the text's.
    double share = 0;
    std::size_t equal = 0;
};

// It goes out from lines that the text has only once, and over changed ones if it then finds an equal line again.
std::map<std::size_t, std::size_t> align(const Essences& literal, const Essences& text,
                                         const std::multimap<std::string, std::size_t>& places) {
    std::map<std::size_t, std::size_t> pairs;
    for (std::size_t anchor = 0; anchor < literal.size(); ++anchor) {
        if (!has_words(literal[anchor]) || places.count(literal[anchor]) != 1) continue;
        const std::size_t place = places.find(literal[anchor])->second;
        if (std::ranges::count(literal, literal[anchor]) != 1 || !pairs.emplace(place, anchor).second) continue;
        for (const std::ptrdiff_t direction : {-1, 1}) {
            std::map<std::size_t, std::size_t> changed;
            for (std::size_t ours = anchor + direction, theirs = place + direction;
                 ours < literal.size() && theirs < text.size() && changed.size() < 3;
                 ours += direction, theirs += direction) {
                changed[theirs] = ours;
                if (literal[ours] == text[theirs]) pairs.merge(changed), changed.clear();
            }
        }
    }
    return pairs;
}

}  // namespace

void EmbeddedSources::read_new_files() {
    auto files = files_read_.empty() ? user_code_.sources() : std::vector<Path>{};
    std::ranges::copy_if(user_code_.claimed(), std::back_inserter(files), &Path::is_absolute);
    files_read_.insert(Path());
    for (const Path& file : files) {
        if (files_read_.insert(resolved(file)).second) read(file.lexically_normal());
    }
}

void EmbeddedSources::read(const Path& file) {
    const bool is_python = file.extension() == ".py";
    const auto lines = is_python || is_cuda_source(file) ? read_source_lines(file) : std::nullopt;
    if (!lines) return;
    for (const LineRange& range :
         is_python ? code_strings(*lines) : std::vector{LineRange{1, static_cast<int>(lines->size())}}) {
        Literal& literal = literals_.emplace_back(
            Literal{file, range.first, {lines->begin() + range.first - 1, lines->begin() + range.last}});
        if (is_python) {
            std::string& first = literal.lines.front();
            std::string& last = literal.lines.back();
            const std::string_view quote = contains(last, R"(""")") && contains(first, R"(""")") ? R"(""")" : "'''";
            first.erase(0, first.rfind(quote) + quote.size());
            last.erase(std::min(last.find(quote), last.size()));
        }
        std::ranges::transform(literal.lines, literal.lines.begin(), essence_of);
    }
}

Origins EmbeddedSources::origins_of(std::string_view text, const ImportedFiles& imported) {
    read_new_files();
    Essences lines = source_lines_in(text);
    std::multimap<std::string, std::size_t> places;
    for (std::size_t index = 0; index < lines.size(); ++index)
        places.emplace(lines[index] = essence_of(lines[index]), index);

    std::vector<Match> matches;
    for (std::size_t index = 0; index < literals_.size(); ++index) {
        const Essences& literal = literals_[index].lines;
        Match match{index, align(literal, lines, places)};
        match.equal = std::ranges::count_if(match.lines, [&](const auto& pair) {
            return has_words(lines[pair.first]) && lines[pair.first] == literal[pair.second];
        });
        match.share = static_cast<double>(match.equal) /
                      std::max(1.0, static_cast<double>(std::ranges::count_if(literal, has_words)));
        if (match.share >= least_share_of_equal_lines) matches.push_back(std::move(match));
    }
    const auto overlap = [](const Match& one, const Match& other) {
        return std::ranges::any_of(one.lines, [&](const auto& pair) {
            return other.lines.contains(pair.first) && pair.first != other.lines.begin()->first &&
                   pair.first != other.lines.rbegin()->first;
        });
    };
    const auto files = matches.size() > 1 && imported ? imported() : std::set<Path>{};
    const auto merit_of = [&](const Match& match) {
        return std::tuple(match.share, match.equal, files.contains(literals_[match.literal].file));
    };
    Origins origins(lines.size());
    for (const Match& match : matches) {
        const Literal& literal = literals_[match.literal];
        const auto is_rival = [&](const Match& other) {
            return &other != &match && merit_of(other) >= merit_of(match) && overlap(match, other);
        };
        if (std::ranges::any_of(matches, is_rival)) continue;
        for (const auto& [theirs, ours] : match.lines) {
            if (!lines[theirs].empty() || origins[theirs].file.empty())
                origins[theirs] = {literal.file, literal.first_line + static_cast<int>(ours)};
        }
    }
    return origins;
}

std::string with_origins_marked(std::string_view text, const Origins& origins, const Path& own_file) {
    std::string marked;
    SourceLine expected;
    for (std::size_t index = 0; const std::string& line : source_lines_in(without_comments(text))) {
        const bool is_known = index < origins.size() && !origins[index].file.empty();
        const SourceLine place = is_known ? origins[index] : SourceLine{own_file, static_cast<int>(index) + 1};
        if (place != expected && !marked.ends_with("\\\n")) {
            marked += fmt::format("# {} {}\n", place.line, quoted_for_compiler(place.file));
            expected = place;
        }
        // With the space, PreprocessedSource leaves a #define where it is.
        marked += fmt::format("{}{}\n", line.starts_with('#') ? " " : "", line);
        ++expected.line;
        ++index;
    }
    return marked;
}

}  // namespace pycudadbg::core
