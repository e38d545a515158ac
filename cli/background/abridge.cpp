#include "cli/background/abridge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/util/text.hpp"

namespace pycudadbg::cli {
namespace {

constexpr std::size_t room_for_note = 120;
constexpr std::size_t page_size = longest_answer - room_for_note;
constexpr std::size_t longest_output_line = 1000;
constexpr std::size_t narrowest_clip = 120;
constexpr std::size_t usual_clip = 300;
constexpr std::string_view clip_mark = " [...]";

// The text for one command, in the order in which it is shown. Each block is cut by itself.
struct Section {
    enum Block : std::size_t { heading, earlier, output, stop, locals, later, block_count };

    std::span<const Part> parts;
    std::array<std::string, block_count> blocks{};
};

// The most that each may have, so that together they fit and the small ones stay whole.
std::size_t fair_share(std::vector<std::size_t> sizes, std::size_t room) {
    std::ranges::sort(sizes);
    for (std::size_t index = 0; index < sizes.size(); ++index) {
        const std::size_t share = room / (sizes.size() - index);
        if (sizes[index] > share) return share;
        room -= sizes[index];
    }
    return SIZE_MAX;
}

// Every line has the mark, so that nothing that the program prints can pass for our own words.
std::string marked_output(const Part& output) {
    std::string text;
    for (const std::string& line : core::source_lines_in(core::without_colours(output.text))) {
        const std::string safe = core::printable(line);
        std::string_view rest = safe;
        do {
            const std::string_view piece = core::whole_characters(rest.substr(0, longest_output_line));
            text += fmt::format("{}| {}\n", output.stream, piece);
            rest.remove_prefix(piece.size());
        } while (!rest.empty());
    }
    return text;
}

Section section_of(std::span<const Part> parts, bool shows_command) {
    Section section{parts};
    auto& blocks = section.blocks;
    std::vector<Part> outputs;
    for (const Part& part : parts) {
        if (part.kind == Part::Kind::command) {
            if (shows_command) blocks[Section::heading].insert(0, part.text);
        } else if (part.kind == Part::Kind::output) {
            if (outputs.empty() || outputs.back().stream != part.stream) outputs.push_back({.stream = part.stream});
            outputs.back().text += part.text;
            if (part.bytes_dropped > 0)
                blocks[Section::heading] += fmt::format("[Not kept: {} bytes that the program printed earlier.]\n",
                                                        core::with_commas(part.bytes_dropped));
        } else if (part.kind == Part::Kind::stop || part.kind == Part::Kind::resumed) {
            for (const auto block : {Section::stop, Section::locals, Section::later})
                blocks[Section::earlier] += std::exchange(blocks[block], {});
            blocks[part.kind == Part::Kind::stop ? Section::stop : Section::earlier] += part.text;
        } else {
            blocks[part.kind == Part::Kind::locals ? Section::locals : Section::later] += part.text;
        }
    }
    for (const Part& output : outputs) blocks[Section::output] += marked_output(output);
    return section;
}

// What came before the first command goes with that.
std::vector<Section> sections_of(std::span<const Part> parts) {
    const bool has_several = std::ranges::count(parts, Part::Kind::command, &Part::kind) > 1;
    std::vector<Section> sections;
    while (!parts.empty()) {
        auto end = std::ranges::find(parts, Part::Kind::command, &Part::kind);
        if (end != parts.end()) end = std::ranges::find(end + 1, parts.end(), Part::Kind::command, &Part::kind);
        sections.push_back(section_of({parts.begin(), end}, has_several));
        parts = {end, parts.end()};
    }
    return sections;
}

// Shortens blocks of the whole text, and says on which of its pages the rest is.
class Cutter {
public:
    explicit Cutter(std::string_view whole_text) : pages_(pages_of(whole_text)) {}

    // Long lines lose their ends. If that is not enough, lines go from the middle, or from the start.
    std::string cut(std::string_view block, std::size_t room, bool keeps_start) {
        room -= room_for_note;
        const auto lines = core::split(block, '\n');
        std::vector<std::size_t> sizes(lines.size());
        std::ranges::transform(lines, sizes.begin(), [](std::string_view line) { return line.size() + 1; });
        const std::size_t share = fair_share(sizes, room);
        width_ = share >= narrowest_clip ? share : usual_clip;

        const auto fits = [&](std::size_t index, std::size_t spare) {
            const std::size_t size = std::min(sizes[index], width_);
            if (size + spare > room) return false;
            room -= size;
            return true;
        };
        std::size_t gap_begin = 0;
        std::size_t gap_end = lines.size();
        for (const std::size_t half = room / 2; keeps_start && gap_begin < gap_end && fits(gap_begin, half);)
            ++gap_begin;
        while (gap_begin < gap_end && fits(gap_end - 1, 0)) --gap_end;

        left_out_.clear();
        std::string start = clipped(std::span(lines).first(gap_begin));
        for (std::size_t index = gap_begin; index < gap_end; ++index)
            left_out_.emplace_back(lines[index].data(), sizes[index]);
        const std::string end = clipped(std::span(lines).subspan(gap_end));
        return gap_begin < gap_end ? start + note() + end : start + end + note();
    }

private:
    std::string clipped(std::span<const std::string_view> lines) {
        std::string text;
        for (const std::string_view line : lines) {
            const bool is_long = line.size() >= width_;
            const auto kept = is_long ? core::whole_characters(line.substr(0, width_ - clip_mark.size() - 1)) : line;
            if (is_long) left_out_.push_back(line.substr(kept.size()));
            text += fmt::format("{}{}\n", kept, is_long ? clip_mark : "");
        }
        return text;
    }

    [[nodiscard]] std::string note() const {
        if (left_out_.empty()) return {};
        std::size_t size = 0;
        for (const std::string_view piece : left_out_) size += piece.size();
        const auto first = page_at(&left_out_.front().front());
        const auto last = page_at(&left_out_.back().back());
        return fmt::format("[Cut: {} bytes. `more {}` {}.]\n", core::with_commas(size), first,
                           first == last ? "shows them" : fmt::format("to `more {}` show them", last));
    }

    [[nodiscard]] std::ptrdiff_t page_at(const char* place) const {
        return std::ranges::upper_bound(pages_, place, {}, &std::string_view::data) - pages_.begin();
    }

    std::vector<std::string_view> pages_;
    std::size_t width_ = 0;
    std::vector<std::string_view> left_out_;
};

// Of the program's output, only the last `most_output` bytes.
std::string records_of(std::span<const Part> parts, std::size_t most_output) {
    std::size_t printed = 0;
    for (const Part& part : parts) printed += part.kind == Part::Kind::output ? part.text.size() : 0;
    std::size_t to_skip = printed - std::min(printed, most_output);
    std::uint64_t omitted = 0;
    std::string records;
    for (const Part& part : parts) {
        records += part.records;
        if (part.kind != Part::Kind::output) continue;
        const std::string_view text = part.text;
        const std::size_t skipped = core::whole_characters(text.substr(0, to_skip)).size();
        to_skip -= std::min(to_skip, text.size());
        omitted += part.bytes_dropped + skipped;
        if (skipped == text.size()) continue;
        core::Json record = {{"type", "output"}, {"stream", part.stream}, {"text", text.substr(skipped)}};
        if (omitted > 0) record["omitted"] = std::exchange(omitted, 0);
        records += core::json_line(record);
    }
    return records;
}

}  // namespace

Rendering render_answer(std::span<const Part> parts, bool may_cut) {
    const std::vector<Section> sections = sections_of(parts);
    Rendering rendering;
    for (const Section& section : sections) rendering.whole_text += core::join(section.blocks, "");

    Cutter cutter(rendering.whole_text);
    std::string_view rest = rendering.whole_text;
    for (const Section& section : sections) {
        std::vector<std::size_t> sizes(section.blocks.size());
        std::ranges::transform(section.blocks, sizes.begin(), [](const std::string& block) { return block.size(); });
        const std::size_t share = may_cut ? fair_share(sizes, longest_answer - 1) : SIZE_MAX;
        for (std::size_t index = 0; index < sizes.size(); ++index) {
            const std::string_view block = rest.substr(0, sizes[index]);
            rest.remove_prefix(block.size());
            rendering.text += block.size() <= share ? block : cutter.cut(block, share, index != Section::output);
        }
        rendering.records += records_of(section.parts, sizes[Section::output] > share ? share : SIZE_MAX);
    }
    return rendering;
}

std::vector<std::string_view> pages_of(std::string_view whole_text) {
    std::vector<std::string_view> pages;
    while (whole_text.size() > page_size) {
        const std::string_view most = whole_text.substr(0, page_size);
        const std::size_t line_end = most.rfind('\n');
        pages.push_back(line_end == std::string_view::npos ? core::whole_characters(most)
                                                           : most.substr(0, line_end + 1));
        whole_text.remove_prefix(pages.back().size());
    }
    if (!whole_text.empty()) pages.push_back(whole_text);
    return pages;
}

}  // namespace pycudadbg::cli
