#include "core/util/text.hpp"

#include <gtest/gtest.h>

#include <random>

#include "core/process/proc.hpp"
#include "core/util/files.hpp"
#include "core/util/line_diff.hpp"

namespace pycudadbg::core {
namespace {

TEST(Printable, KeepsTextAndEscapesWhatATerminalWouldObey) {
    EXPECT_EQ(printable("桌面/é\t😀"), "桌面/é\t😀");
    EXPECT_EQ(printable("a\nb\x1b[2J\r\x7f"), "a\\nb\\x1b[2J\\x0d\\x7f");
    EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");           // CSI as one character.
    EXPECT_EQ(printable("\xe0\x80\x9b"), "\\xe0\\x80\\x9b");  // An overlong escape.
    EXPECT_EQ(printable("\xe6\xa1"), "\\xe6\\xa1");
}

TEST(Printable, AnyBytesGiveTextThatNeedsNoMoreEscaping) {
    std::mt19937 random(1);
    for (int round = 0; round < 2000; ++round) {
        std::string bytes(random() % 12, '\0');
        for (char& byte : bytes) byte = static_cast<char>(random());
        const std::string text = printable(bytes);
        EXPECT_EQ(printable(text), text);
        EXPECT_EQ(text.find_first_of(std::string_view("\x1b\n\r\0", 4)), std::string::npos);
    }
}

TEST(Nearest, SuggestsOnlyWhatIsClose) {
    const std::vector<std::string> names = {"backward.cu", "forward.cu", "main.cpp"};
    EXPECT_EQ(nearest("foward.cu", names), "forward.cu");
    EXPECT_EQ(nearest("rasterizer.h", names), std::nullopt);
}

TEST(Paths, ATailIsWholeComponents) {
    EXPECT_TRUE(has_tail("/p/src/a.cpp", "src/a.cpp"));
    EXPECT_TRUE(has_tail("/p/src/a.cpp", "/p/x/../src/a.cpp"));
    EXPECT_FALSE(has_tail("/p/src/a.cpp", "rc/a.cpp"));
    EXPECT_FALSE(has_tail("/p/src/a.cpp", "/src/a.cpp"));
    EXPECT_FALSE(is_inside("/project2/a", "/project"));
}

TEST(Mappings, NamesKeepTheirSpacesAndNewlines) {
    const auto mappings = parse_mappings(
        "7f00-7f80 r-xp 00001000 fe:00 42          /a b/c\\012d.so\n"
        "8000-9000 rw-p 00000000 00:00 0 \n");
    ASSERT_EQ(mappings.size(), 2U);
    EXPECT_EQ(mappings[0].name, "/a b/c\nd.so");
    EXPECT_EQ(mappings[0].range, (AddressRange{{0x7f00}, {0x7f80}}));
    EXPECT_EQ(mappings[0].file_offset, 0x1000U);
    EXPECT_TRUE(mappings[0].executable);
    EXPECT_EQ(mappings[1].name, "");
}

TEST(LineDiff, ALineIsFollowedThroughAnEdit) {
    const auto follow = [](std::string_view after, int line) {
        return line_after_edit(split("def f():|  a = 1|  b = 2|  return b|f()", '|'), split(after, '|'), line);
    };
    EXPECT_EQ(follow("def f():|  a = 1|  b = 2|  return b|f()", 3), 3);
    EXPECT_EQ(follow("import x||def f():|  a = 1|  b = 2|  return b|f()", 3), 5);
    EXPECT_EQ(follow("def f():|  b = 2|  return b|f()", 3), 2);
    EXPECT_EQ(follow("def f():|  a = 1|  return b|f()", 3), 3);
    EXPECT_EQ(follow("def f():|  a = 1|  log()|  b = 7|  return b|f()", 3), 4);
    EXPECT_EQ(follow("def f():|  if x:|    a = 1|    b = 2|  return b|f()", 3), 4);
    EXPECT_EQ(follow("def f():|  a = 1", 5), 2);
    EXPECT_EQ(follow("pass", 9), 9);
}

}  // namespace
}  // namespace pycudadbg::core
