// Random training loops, of which two runs are compared after random edits.
#include "core/numbers/comparison.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>
#include <sstream>

namespace pycudadbg::core {
namespace {

constexpr int loops_tried = 100;
constexpr std::size_t loop_variables = 4;
constexpr std::size_t scratch_variable = loop_variables;  // Nothing reads it.

struct Statement {
    std::string name;
    int line = 0;
    std::vector<std::size_t> reads;
    std::size_t writes = 0;
    int number = 0;  // A plain argument.
    bool is_faulty = false;
};

using Statements = std::vector<Statement>;

class RandomLoop {
public:
    explicit RandomLoop(int seed) : random_(static_cast<unsigned>(seed)) {
        Statements body{{"rand", 1, {}, 0}};
        for (int line = 2, end = 5 + static_cast<int>(below(12)); line < end; ++line)
            body.push_back(any_statement(line, below(loop_variables)));
        for (std::size_t round = 8 + below(16); round > 0; --round) std::ranges::copy(body, std::back_inserter(all));
        // With nothing after it, what one run has added could not be told from another ending.
        for (int line = 90; line < 94; ++line)
            all.push_back({fmt::format("save{}", line), line, {0}, scratch_variable});
    }

    std::size_t any_place() { return below(all.size() - 4); }

    // As a program logs: with operations like its others, whose results it does not use. Each place has it only once,
    // or the two runs' would rightly be compared.
    Statements with_logging(Statements statements) {
        std::set<std::ptrdiff_t, std::greater<>> places;
        for (std::size_t left = below(4); left > 0; --left) {
            const auto place = static_cast<std::ptrdiff_t>(any_place());
            if (logged_.insert(place).second) places.insert(place);
        }
        for (const std::ptrdiff_t place : places) {
            for (std::size_t count = 1 + below(20); count > 0; --count) {
                Statement added = any_statement(++last_line_, scratch_variable);
                added.number = added.reads.empty() ? 0 : added.line;
                statements.insert(statements.begin() + place, added);
            }
        }
        return statements;
    }

    Statements with_extra_write(Statements statements) {
        const auto place = static_cast<std::ptrdiff_t>(any_place());
        statements.insert(statements.begin() + place, any_statement(++last_line_, below(loop_variables)));
        return statements;
    }

    Statements all;

private:
    std::size_t below(std::size_t limit) { return random_() % limit; }

    Statement any_statement(int line, std::size_t writes) {
        const std::array<std::pair<const char*, std::size_t>, 5> kinds{
            {{"zeros", 0}, {"relu", 1}, {"sum", 1}, {"add", 2}, {"mul", 2}}};
        const auto [name, inputs] = kinds[below(kinds.size())];
        Statement statement{name, line, std::vector<std::size_t>(inputs), writes};
        for (std::size_t& variable : statement.reads) variable = below(loop_variables);
        return statement;
    }

    std::mt19937 random_;
    std::set<std::ptrdiff_t> logged_;
    int last_line_ = 100;
};

// A value is its own checksum.
ChecksumReader checksums_of(const Statements& statements, int lines_moved) {
    std::string text = R"({"type":"checksums","format":1}
{"type":"thread","process":0,"thread":0,"id":0}
{"type":"tensor","dtype":"float32","shape":[8],"device":"cpu","order":[0],"id":1}
)";
    std::array<std::uint64_t, loop_variables + 1> values{1, 2, 3, 4};
    std::map<int, int> calls;
    for (const Statement& statement : statements) {
        const int call = ++calls[statement.line];
        std::uint64_t result =
            std::hash<std::string>{}(statement.name) + (statement.name == "rand" ? call : statement.number);
        std::string inputs;
        for (const std::size_t variable : statement.reads) {
            result = scan::mix(result, values[variable]);
            inputs += fmt::format(R"({}[1,1,"{:x}"])", inputs.empty() ? "" : ",", values[variable]);
        }
        values[statement.writes] = result = scan::mix(result, statement.is_faulty ? 1 : 0);
        const int site = statement.line + 2;
        if (call == 1) {
            text += fmt::format(
                R"({{"type":"site","id":{},"operation":"{}","is_kernel":false,"module":"","frames":[{{"language":)"
                R"("python","function":"train","file":"/project/train.py","line":{},"user":true}}]}}{})",
                site, statement.name, statement.line + lines_moved, '\n');
        }
        text += fmt::format(R"([0,{},{},0,"{:x}",[{}],[],[[0,1,"{:x}",0,0,0,{},1,0,0,0,0,0,0,0,0]]]{})", site, call,
                            statement.number, inputs, result, statement.name == "zeros" ? 0 : 1, '\n');
    }
    return {std::make_unique<std::istringstream>(text + R"({"type":"end"})"), "run.jsonl"};
}

std::optional<Difference> difference_between(const Statements& one, const Statements& other, int lines_moved) {
    const auto fail = [](const Finding& finding) { ADD_FAILURE() << finding.cause; };
    return compare_runs(checksums_of(one, 0), checksums_of(other, lines_moved), 0, fail).difference;
}

std::string call_at(const std::optional<OperationPlace>& place) {
    return place ? fmt::format("call {} of line {}", place->number, place->stack.frames.at(0).line) : "the end";
}

TEST(Comparison, RunsThatDifferOnlyInTheirLoggingAgree) {
    for (int seed = 0; seed < loops_tried; ++seed) {
        RandomLoop loop(seed);
        const Statements one = loop.with_logging(loop.all);
        const auto difference = difference_between(one, loop.with_logging(loop.all), seed % 3);
        EXPECT_FALSE(difference) << "seed " << seed << ": " << call_at(difference->places[0]) << " and "
                                 << call_at(difference->places[1]);
    }
}

TEST(Comparison, AFaultyCallIsNamedInBothRunsWhateverEachLogs) {
    for (int seed = 0; seed < loops_tried; ++seed) {
        RandomLoop loop(seed);
        const Statements one = loop.with_logging(loop.all);
        Statement& faulty = loop.all[loop.any_place()];
        faulty.is_faulty = true;
        const auto call = std::ranges::count(loop.all.data(), &faulty + 1, faulty.line, &Statement::line);
        const auto difference = difference_between(one, loop.with_logging(loop.all), seed % 3);
        EXPECT_TRUE(difference) << "seed " << seed;
        if (!difference) continue;
        EXPECT_EQ(difference->kind, Difference::Kind::output) << "seed " << seed;
        for (const int run : {0, 1}) {
            EXPECT_EQ(call_at(difference->places.at(run)),
                      fmt::format("call {} of line {}", call, faulty.line + run * (seed % 3)))
                << "seed " << seed;
        }
    }
}

TEST(Comparison, NoOperationIsBlamedForWhatAnotherHasWritten) {
    for (int seed = 0; seed < loops_tried; ++seed) {
        RandomLoop loop(seed);
        const Statements one = loop.with_extra_write(loop.with_logging(loop.all));
        const auto difference = difference_between(one, loop.with_extra_write(loop.with_logging(loop.all)), seed % 3);
        EXPECT_TRUE(!difference || difference->kind != Difference::Kind::output)
            << "seed " << seed << ": " << call_at(difference->places[0]) << " and " << call_at(difference->places[1]);
    }
}

}  // namespace
}  // namespace pycudadbg::core
