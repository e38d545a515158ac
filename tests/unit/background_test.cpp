#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>
#include <regex>

#include "cli/background/abridge.hpp"
#include "cli/background/backlog.hpp"
#include "core/util/messages.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::cli {
namespace {

Part printed(std::string text, std::string stream = "stdout") {
    return {.kind = Part::Kind::output, .text = std::move(text), .stream = std::move(stream)};
}

// Lines of any length, each with a number of its own.
std::vector<Part> random_parts(std::mt19937& random) {
    const auto up_to = [&](unsigned bits) { return random() % (1U << (1 + random() % bits)); };
    std::vector<Part> parts{{Part::Kind::command, "(pycudadbg) next\n"}};
    int number = 0;
    for (auto count = up_to(4); count > 0; --count) {
        const auto kind = std::array{Part::Kind::other, Part::Kind::stop, Part::Kind::locals, Part::Kind::output};
        Part& part = parts.emplace_back(Part{.kind = kind.at(random() % kind.size()), .stream = "stdout"});
        const unsigned width = 1 + random() % 12;
        for (auto lines = up_to(7); lines > 0; --lines)
            part.text +=
                std::to_string(++number) + core::join(std::vector(up_to(width), std::string_view("桌")), "") + '\n';
    }
    return parts;
}

TEST(Abridge, AnyAnswerFitsAndWhatIsCutIsOnThePagesThatItNames) {
    std::mt19937 random(1);
    const std::regex page_number("`more (\\d+)`");
    for (int round = 0; round < 200; ++round) {
        const Rendering rendering = render_answer(random_parts(random), true);
        ASSERT_LT(rendering.text.size(), longest_answer);
        ASSERT_NO_THROW(core::Json(rendering.text).dump()) << "a character is cut in two";
        ASSERT_EQ(rendering.was_cut(), rendering.whole_text.size() >= longest_answer);

        const auto pages = pages_of(rendering.whole_text);
        ASSERT_EQ(core::join(pages, ""), rendering.whole_text);
        std::vector<bool> is_named(pages.size());
        for (const std::string_view line : core::split(rendering.text, '\n')) {
            if (!line.starts_with("[Cut")) continue;
            std::vector<std::size_t> named;
            for (std::cregex_iterator at(line.begin(), line.end(), page_number), end; at != end; ++at)
                named.push_back(std::stoul(at->str(1)));
            for (std::size_t page = named.front(); page <= named.back(); ++page) is_named.at(page - 1) = true;
        }
        for (std::size_t page = 0; page < pages.size(); ++page) {
            for (const std::string_view line : core::split(pages[page], '\n'))
                ASSERT_TRUE(is_named[page] || core::contains(rendering.text, line)) << round;
        }
    }
}

TEST(Backlog, AFloodOfOutputLeavesTheStopAndIsCounted) {
    Backlog backlog;
    backlog.add({Part::Kind::stop, "Breakpoint 1\n"});
    constexpr std::size_t writes = 30'000;
    for (std::size_t count = 0; count < writes; ++count)
        backlog.add(printed("ab", count % 2 == 0 ? "stdout" : "stderr"));
    const auto parts = backlog.take();
    EXPECT_EQ(parts.at(0).text, "Breakpoint 1\n");
    EXPECT_LT(parts.size() * sizeof(Part), Backlog::most_output + sizeof(Part));
    EXPECT_EQ(parts.at(1).bytes_dropped + 2 * (parts.size() - 1), 2 * writes);
    EXPECT_THAT(backlog.take(), testing::IsEmpty());
}

TEST(Backlog, KeepsTheOrderAndSaysWhatNewsItHasDropped) {
    Backlog backlog;
    for (const Part& part : {Part{.text = std::string(Backlog::most_else, 'x')}, printed("a"), printed("b"),
                             Part{.text = "c"}, printed("d")})
        backlog.add(part);
    std::vector<std::string> texts;
    for (const Part& part : backlog.take()) texts.push_back(part.text);
    EXPECT_THAT(texts, testing::ElementsAre(testing::HasSubstr("8,388,608 bytes"), "ab", "c", "d"));
}

TEST(LineSplitter, AnySplitGivesTheSameLines) {
    const std::string_view input = "one\n\n12345\n123456 and on\nlast\nunfinished";
    const std::vector<core::LineSplitter::Line> expected{"one", "", "12345", std::nullopt, "last", std::nullopt};
    for (std::size_t cut = 0; cut <= input.size(); ++cut) {
        core::LineSplitter splitter(5);
        auto lines = splitter.feed(input.substr(0, cut));
        std::ranges::copy(splitter.feed(input.substr(cut)), std::back_inserter(lines));
        EXPECT_EQ(lines, expected) << "split at byte " << cut;
    }
}

}  // namespace
}  // namespace pycudadbg::cli
