// What users type, and values as they are shown.
#include <gtest/gtest.h>

#include <map>

#include "gdb/api/console.hpp"
#include "gdb/values/containers.hpp"
#include "gdb/values/value_text.hpp"

namespace pycudadbg::gdb {
namespace {

TEST(Location, EachForm) {
    const std::vector<std::pair<const char*, Location>> cases = {
        {"a.cu:9", {"a.cu", 9}},
        {" src/a.cpp:9  if i == 3 ", {"src/a.cpp", 9, "", "i == 3"}},
        {"a.cpp:9 if(i)", {"a.cpp", 9, "", "(i)"}},
        {"./a.cpp:1", {"/here/a.cpp", 1}},
        {"../a.cpp:1", {"/a.cpp", 1}},
        {"what if: 1/桌面.cu:2 if c ? a:1", {"what if: 1/桌面.cu", 2, "", "c ? a:1"}},
        {"kernel.tpp:4", {"kernel.tpp", 4}},
        {"ns::f", {"", 0, "ns::f"}},
        {"f if c ? a:1", {"", 0, "f", "c ? a:1"}},
        {"a.cpp:ns::f(int)", {"a.cpp", 0, "ns::f(int)"}},
    };
    for (const auto& [text, location] : cases) EXPECT_EQ(parse_location(text, "/here"), location) << text;
}

TEST(Location, MistakesAreRefused) {
    for (const char* text : {"", "a.cpp", "a.cpp:", ":3", "a.cpp:0", "a.cpp:-1", "a.cpp:3x", "a.cpp:99999999999", "7",
                             "*0x10", "f if", "a.cpp:3 if "}) {
        EXPECT_THROW(parse_location(text, "/"), core::RequestError) << text;
    }
}

TEST(Console, AnEmptyLineRepeatsOnlyWhatMoves) {
    EXPECT_EQ(Console::repetition("n 2"), "n 2");
    EXPECT_EQ(Console::repetition("l a.cpp:3"), "list");
    EXPECT_EQ(Console::repetition("print i++"), "");
    EXPECT_EQ(Console::repetition("nexti"), "nexti");
    EXPECT_EQ(Console::repetition("info frame"), "");
}

TEST(Values, TheTypeAndAddressBeforeOneAreDropped) {
    EXPECT_EQ(bare_value("(void (*)(int)) 0x10 <f>"), "0x10 <f>");
    EXPECT_EQ(bare_value("(const int &) @0x7ffc: 3"), "3");
    EXPECT_EQ(bare_value("(A | B)"), "(A | B)");
}

Evaluator answers(std::map<std::string, std::string, std::less<>> known) {
    return [known = std::move(known)](std::string_view expression) {
        const auto found = known.find(expression);
        return found == known.end() ? std::nullopt : std::optional(found->second);
    };
}

TEST(Containers, AStringOfTheOldAbiInABaseClass) {
    const auto evaluate = answers({{"(v).name._M_dataplus._M_p", "0x10 \"a, {b\""}});
    EXPECT_EQ(with_readable_containers(
                  "v", R"({<Base<1, 2>> = {name = {_M_dataplus = {_M_p = 0x10 "a, {b"}}}, c = 125 '}'})", evaluate),
              R"({<Base<1, 2>> = {name = "a, {b"}, c = 125 '}'})");
}

TEST(Containers, AnUninitialisedVectorIsCutShort) {
    int questions = 0;
    const auto evaluate = [&](std::string_view expression) -> std::optional<std::string> {
        ++questions;
        if (expression.ends_with("_M_p")) return std::nullopt;
        return expression.starts_with("((long)") ? "999999999999" : "0";
    };
    EXPECT_TRUE(with_readable_containers("v", "{_M_start = 0x1}", evaluate).ends_with("0, 0, ...}"));
    EXPECT_LT(questions, 210);
}

}  // namespace
}  // namespace pycudadbg::gdb
