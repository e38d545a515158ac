#include <gtest/gtest.h>

#include <random>

#include "core/util/text.hpp"
#include "vscode/config/diff.hpp"
#include "vscode/config/merge.hpp"
#include "vscode/dap/framing.hpp"

namespace pycudadbg::vscode {
namespace {

// Makes JSON with every kind of blank, comment and trailing comma between its tokens.
class Scribbler {
public:
    explicit Scribbler(unsigned seed) : random_(seed) {}

    std::size_t below(std::size_t limit) { return random_() % limit; }

    Json value(int depth) {
        const std::vector<Json> scalars = {1, -2.5, true, "a", "// no /* comment", "\"\\\n", "桌面", "]"};
        const auto kind = depth == 0 ? 0 : below(3);
        if (kind == 0) return scalars[below(scalars.size())];
        Json container = kind == 1 ? Json::array() : Json::object();
        for (auto count = below(4); count > 0; --count) {
            (kind == 1 ? container.emplace_back() : container[std::string(1, static_cast<char>('a' + below(4)))]) =
                value(depth - 1);
        }
        return container;
    }

    std::string text(const Json& value) {
        if (!value.is_structured()) return value.dump();
        std::string inside;
        std::size_t left = value.size();
        for (const auto& member : value.items()) {
            inside += blanks() + (value.is_object() ? '"' + member.key() + "\":" + blanks() : "") +
                      text(member.value()) + blanks();
            if (--left > 0 || below(2) == 0) inside += ',';
        }
        return value.is_array() ? '[' + inside + blanks() + ']' : '{' + inside + blanks() + '}';
    }

private:
    std::string blanks() {
        const std::vector<std::string> choices = {
            "", " ", "\n", "\r\n\t", "\n  ", " /* #, ] */", " // #\xb0\\\n", "/*#\n*/ "};
        return choices[below(choices.size())] + choices[below(choices.size())];
    }

    std::mt19937 random_;
};

bool is_subsequence(std::string_view part, std::string_view whole) {
    for (const char letter : whole) {
        if (part.starts_with(letter)) part.remove_prefix(1);
    }
    return part.empty();
}

std::string merged(const std::string& text, const char* written, const char* wanted) {
    Document document(text, "f");
    merge(document, {"list", "name", ""}, Json::parse(written), Json::parse(wanted),
          [](const Json& value) { return value == "/gone"; });
    return document.text();
}

std::string refusal_of(const std::string& text) {
    try {
        return merged(text, "[]", "[]");
    } catch (const core::Error& failure) {
        return failure.finding().cause;
    }
}

TEST(Document, AnyValueCanBeSetInAnyTextAndAddingRemovesNoByte) {
    for (unsigned seed = 0; seed < 1500; ++seed) {
        Scribbler scribbler(seed);
        Json expected = {{"x", scribbler.value(3)}, {"list", Json::array({scribbler.value(2)})}};
        const std::string original = scribbler.text(expected);
        Document document(original, "f");
        ASSERT_EQ(document.value({}), expected) << original;

        document.set({"list", std::size_t{1}}, expected["list"].emplace_back(scribbler.value(2)));
        document.set({"y"}, expected["y"] = scribbler.value(2));
        ASSERT_EQ(document.value({}), expected) << document.text();
        ASSERT_TRUE(is_subsequence(original, document.text())) << original << "\nbecame\n" << document.text();

        document.set({"x"}, expected["x"] = scribbler.value(3));
        document.remove({"list", std::size_t{0}});
        expected["list"].erase(0);
        ASSERT_EQ(nlohmann::json(document.value({})), nlohmann::json(expected)) << original << "\nbecame\n"
                                                                                << document.text();
    }
}

TEST(Document, AnyCutOfATextIsReadOrRefused) {
    Scribbler scribbler(1);
    const std::string text = scribbler.text({{"a", scribbler.value(3)}, {"b", "\\\""}});
    for (std::size_t size = 1; size < text.size(); ++size)
        EXPECT_THROW(Document(text.substr(0, size), "f"), core::FatalError) << size;
}

TEST(Merge, NewTextFollowsTheFilesStyle) {
    EXPECT_EQ(merged("{\r\n\t\"list\": [\r\n\t\t{} // mine \r\n\t]\r\n}", "[]", R"([{"name": "n", "a": [1]}])"),
              "{\r\n\t\"list\": [\r\n\t\t{}, // mine \r\n\t\t{\r\n\t\t\t\"name\": \"n\",\r\n\t\t\t\"a\": "
              "[1]\r\n\t\t}\r\n\t]\r\n}");
    EXPECT_EQ(merged("// only this", "[]", "[]"), "// only this\n{\n    \"list\": []\n}\n");
}

TEST(Merge, KeepsWhatTheUserChangedAndUpdatesTheRest) {
    EXPECT_EQ(
        merged(
            R"({"list": [{"name": "n", "python": "old", "args": ["x", "y"], "do": ["mine", /**/ "old"], "own": 1}]})",
            R"([{"name": "n", "python": "old", "args": ["x"], "do": ["old"], "deleted": 1}])",
            R"([{"name": "n", "python": "new", "args": ["z"], "do": ["new"], "deleted": 2, "added": 3}])"),
        R"({"list": [{"name": "n", "python": "new", "args": ["x", "y"], "do": ["mine", /**/  "new"], "own": 1, "added": 3}]})");
}

TEST(Merge, WithNoRecordReplacesOnlyProgramsThatAreMissing) {
    EXPECT_EQ(merged(R"({"list": [{"name": "n", "python": "/gone", "args": [1]}]})", "[]",
                     R"([{"name": "n", "python": "/here", "args": []}])"),
              R"({"list": [{"name": "n", "python": "/here", "args": [1]}]})");
}

TEST(Merge, AVariableIsKnownByItsNameAndACommentStaysWithItsValue) {
    EXPECT_EQ(merged(R"({"list": [{"name": "n", "env": [{"name": "A", "value": "mine"}], "pythonArgs": [/**/ "-u"]}]})",
                     R"([{"name": "n", "env": [{"name": "A", "value": "1"}], "pythonArgs": ["-u"]}])",
                     R"([{"name": "n", "env": [{"name": "A", "value": "2"}]}])"),
              R"({"list": [{"name": "n", "env": [{"name": "A", "value": "mine"}], "pythonArgs": [/**/ ]}]})");
}

TEST(Merge, DropsAnEntryOfOursOnlyIfTheUserHasNotTouchedIt) {
    const char* written = R"([{"name": "a/"}, {"name": "b"}, {"name": "c"}])";
    EXPECT_EQ(merged(R"({"list": [{"name": "a/"},{"name": "b" /**/},{"name": "c", "x": 1}]})", written, "[]"),
              R"({"list": [{"name": "b" /**/},{"name": "c", "x": 1}]})");
}

TEST(Merge, ARefusalHasTheLineTheColumnAndTheCause) {
    EXPECT_EQ(refusal_of("{\r\n\"é\": 1 \"b\": 2}"), "f:2:8: a comma or `}` should be here");
    EXPECT_EQ(refusal_of("\xef\xbb\xbf{\"a\": 007}"), "f:1:7: `007` is not a valid number, true, false or null");
    EXPECT_EQ(refusal_of(R"({"a": "C:\Users"})"), "f:1:10: a backslash in a string must be doubled");
    EXPECT_EQ(refusal_of(R"({"list": {}})"), "f:1:2: `list` should be a list, in square brackets");
    EXPECT_EQ(refusal_of(R"({"list": [], "list": []})"), "f:1:14: `list` is given twice");
    EXPECT_EQ(refusal_of("[]"), "f:1:1: it should be an object, in braces");
    EXPECT_EQ(refusal_of(std::string(201, '[')), "f is more than 200 levels deep");
}

TEST(Diff, HasAHunkForEachChange) {
    EXPECT_EQ(unified_diff("f", "a\n1\n2\n3\n4\n5\n6\n7\n8\n", "b\n1\n2\n3\n4\n5\n6\n7\n8\nc\n"),
              "--- f\n+++ f\n@@ -1,4 +1,4 @@\n-a\n+b\n 1\n 2\n 3\n@@ -7,3 +7,4 @@\n 6\n 7\n 8\n+c\n");
}

TEST(DapFraming, AnySplitGivesTheSameMessages) {
    const std::vector<Json> sent = {{{"text", "桌面\r\n\r\n"}}, Json::object()};
    const std::string input = "Content-Type: json\r\n" + dap::framed(sent[0]) + dap::framed(sent[1]);
    for (std::size_t cut = 0; cut <= input.size(); ++cut) {
        dap::FrameParser parser;
        std::vector<Json> received;
        for (const std::string& part : {input.substr(0, cut), input.substr(cut)}) {
            parser.feed(part);
            while (const auto body = parser.next()) received.push_back(dap::parse_message(*body));
        }
        EXPECT_EQ(received, sent) << "split at byte " << cut;
    }
}

}  // namespace
}  // namespace pycudadbg::vscode
