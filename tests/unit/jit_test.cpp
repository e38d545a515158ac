#include <gmock/gmock.h>

#include <random>

#include "core/jit/embedded_sources.hpp"
#include "core/jit/fused_lines.hpp"
#include "core/jit/kernel_expression.hpp"
#include "core/jit/nvrtc_recipe.hpp"
#include "core/process/private_folder.hpp"
#include "core/util/python_text.hpp"
#include "core/util/text.hpp"
#include "gdb/mi/cuda.hpp"

namespace pycudadbg::core {
namespace {

class JitProject : public testing::Test {
protected:
    Path write(const std::string& name, std::string_view text) {
        write_file(folder_.path() / name, {text});
        return folder_.path() / name;
    }

    // Each line's place, or "-".
    std::string places_of(std::string_view text, const std::set<Path>& imported = {}) {
        std::vector<std::string> places;
        for (const SourceLine& place : EmbeddedSources(user_code()).origins_of(text, [&] { return imported; }))
            places.push_back(place.file.empty() ? "-" : place.file.stem().string() + std::to_string(place.line));
        return join(places, " ");
    }

    [[nodiscard]] UserCode user_code() const { return {folder_.path(), {}}; }

private:
    PrivateFolder folder_;
};

constexpr std::string_view file_with_kernels = R"(@triton.autotune(
    configs)
@triton.jit
def kernel(a,
           b):
    """Calls f(x);
    """
    # A comment.
    tl.store(
        a, b)
    if a:
        b = 1

SOURCE = f"""
__global__ void k(int* a) {{
    a[0] = {N};
    a[1] = 2;
}}
"""
)";

TEST_F(JitProject, ABreakpointMeansItsWholeStatementAndNeverTheNextFunction) {
    const Path file = write("a.py", file_with_kernels);
    for (const int line : {8, 9, 10}) EXPECT_EQ(lines_meant_by(file, line), (LineRange{9, 10}));
    for (const int line : {1, 4, 5, 13, 14, 19, 30}) EXPECT_EQ(lines_meant_by(file, line), LineRange{}) << line;
    EXPECT_EQ(lines_meant_by(file, 16), (LineRange{16, 19}));
}

TEST_F(JitProject, AKernelStartsAfterItsDecoratorsAndDocstring) {
    const Path file = write("a.py", file_with_kernels);
    for (const int line : {1, 3, 4}) EXPECT_EQ(first_statement_in_function(file, line), 9);
    EXPECT_EQ(decorators_around(file, 12), "@triton.jit@triton.autotune(");
    EXPECT_EQ(decorators_around(file, 16), "");
}

TEST_F(JitProject, AStringIsFoundThoughAFormatHasChangedItAndTextIsAroundIt) {
    const std::string windows = "\xef\xbb\xbf" + replace_all(std::string(file_with_kernels), "\n", "\r\n");
    for (const std::string_view text : {file_with_kernels, std::string_view(windows)}) {
        write("a.py", text);
        EXPECT_EQ(places_of("#include <x>\n\n__global__ void k(int* a) {\na[0] = 7;\na[1] = 2;\n}\nint b;"),
                  "- a14 a15 a16 a17 a18 -");
        EXPECT_EQ(places_of("__global__ void other(int* a) {\na[1] = 2;\n}"), "- - -");
    }
}

TEST_F(JitProject, AStringThatTwoFilesHaveIsNobodysUnlessOneWasImported) {
    write("a.py", file_with_kernels);
    const Path other = write("b.py", file_with_kernels);
    const std::string_view text = "__global__ void k(int* a) {\na[0] = 7;\na[1] = 2;\n}";
    EXPECT_EQ(places_of(text), "- - - -");
    EXPECT_EQ(places_of(text, {other}), "b15 b16 b17 b18");
}

TEST_F(JitProject, AnyTextHasItsStatementsInOrder) {
    constexpr auto pieces = std::to_array<std::string_view>(
        {"\n", "\n", R"(""")", "'''", "'", "\\", "(", ")", "#", "def f", "@", " ", "x = 1;", "__global__"});
    std::mt19937 chance(1);
    for (int round = 0; round < 300; ++round) {
        std::string text;
        while (text.size() < 120) text += pieces.at(chance() % pieces.size());
        const auto lines = source_lines_in(text);
        int last = 0;
        for (const auto& [range, strings] : python_statements(lines)) {
            ASSERT_TRUE(last < range.first && range.first <= range.last && range.last <= std::ssize(lines)) << text;
            for (const LineRange& string : strings)
                ASSERT_TRUE(range.contains(string.first) && range.contains(string.last)) << text;
            last = range.last;
        }
        write("a.py", text);
        ASSERT_EQ(EmbeddedSources(user_code()).origins_of(text, {}).size(), lines.size());
    }
}

TEST(EmbeddedSources, MarksGoNeitherIntoACommentNorIntoAMacro) {
    const Origins origins{{"/a.py", 4}, {"/a.py", 9}, {}, {}};
    EXPECT_EQ(with_origins_marked("#define A \\\n1 /* x\n*/ f(\"//\");\nb; // y", origins, "/own.cu"),
              "# 4 \"/a.py\"\n #define A \\\n1  \n# 3 \"/own.cu\"\n f(\"//\");\nb;  \n");
}

TEST_F(JitProject, FusedLinesAreNamedOnlyIfNoOtherGraphSharesTheFile) {
    const Path model = write("model.py", "");
    const auto operation = [&](int line) { return std::to_string(line) + " step " + model.string(); };
    FusedLines fused;
    fused.add_file(std::vector<std::string>{"/cache/ab/c.py", "forward", operation(7), operation(8), operation(9)});
    fused.add_launch(std::vector<std::string>{"/cache/ab/c.py", "40", operation(9), operation(8)});
    const Stack launching{{{Language::python, "call", "/cache/ab/c.py", 40}, {Language::python, "step", model, 5}}, {}};
    Stack stack = launching;
    EXPECT_EQ(fused.explain(stack, user_code()), "torch.compile fused model.py:8, model.py:9 into this kernel");
    EXPECT_EQ(stack.frames[1].line, 8);

    fused.add_file(std::vector<std::string>{"/cache/ab/c.py", "forward", operation(20)});
    stack = launching;
    EXPECT_THAT(fused.explain(stack, user_code()), testing::HasSubstr("from some of model.py:7, model.py:8"));
    EXPECT_EQ(stack.frames[1].line, 5);
}

TEST(KernelExpression, HasPythonsPrecedenceAndDivision) {
    const auto in_c = [](std::string_view expression, Rounding rounding = Rounding::towards_zero) {
        KernelNames names;
        return python_expression_in_c(expression, rounding, names).value_or("not Python");
    };
    EXPECT_EQ(in_c("a & 1 == 0"), "((a & 1) == 0)");
    EXPECT_EQ(in_c("not 0 < a <= 1_000"), "(!(0 < a && a <= 1000))");
    EXPECT_EQ(in_c("a / 1e-3"), "((double)a / 1e-3)");
    EXPECT_EQ(in_c("a % b"), "(a % b)");
    EXPECT_EQ(in_c("a % b", Rounding::down), "((a % b + b) % b)");
    EXPECT_EQ(in_c("tl.program_id(axis=1) if cuda.threadIdx.x else order"), "(threadIdx.x ? program_id[1] : order)");
    for (const std::string& text :
         {std::string("*a"), std::string("a && b"), std::string("a[]"), std::string(500, '(')})
        EXPECT_EQ(in_c(text), "not Python");
}

TEST(KernelNames, OneThatIsRunningIsKnownByTheDebuggersNameForIt) {
    for (const std::string_view name : {"(anonymous namespace)::weigh", "weigh"})
        EXPECT_TRUE(names_function(name, "_ZN12_GLOBAL__N_15weighIfEEvPT_i"));
    EXPECT_FALSE(names_function("eigh", "_ZN12_GLOBAL__N_15weighIfEEvPT_i"));
}

TEST(LineInfo, SaysHowManyInstructionsAreLeft) {
    const std::string_view info = R"(Line 9 of "a.py" starts at address 0x100 <k+256> and ends at 0x900 <k+2304>.)";
    EXPECT_EQ(gdb::instructions_left_in(info, {0x200}), 0x70);
    EXPECT_EQ(gdb::instructions_left_in("No line number information available for address 0x200", {0x200}), 0);
}

TEST(NvrtcRecipe, ForDebuggingKeepsWhatChangesResults) {
    NvrtcRecipe recipe;
    recipe.add(
        std::vector<std::string>{"Sx", "O--use_fast_math", "O-lineinfo", "O--gpu-architecture=compute_90a", "O-DG"});
    EXPECT_THAT(recipe.for_debugging(90).fields(), testing::ElementsAre("Sx", "O--use_fast_math", "O-DG", "O-G",
                                                                        "O--maxrregcount=64", "O-w", "O-arch=sm_90a"));
}

}  // namespace
}  // namespace pycudadbg::core
