#include <gtest/gtest.h>

#include <random>

#include "core/build/debug_flags.hpp"
#include "core/build/shim_settings.hpp"
#include "core/process/private_folder.hpp"
#include "core/util/rows.hpp"
#include "core/util/text.hpp"
#include "runtime/shared/build_tools.hpp"

namespace pycudadbg::core {
namespace {

Words words_of(std::string_view line) {
    const auto parts = split(line, ' ');
    return {parts.begin(), parts.end()};
}

std::string filtered(Dialect dialect, std::string_view line, Treatment treatment = Treatment::debug) {
    return join(without_harmful_flags(dialect, words_of(line), treatment), " ");
}

Words random_words(std::mt19937& random, std::string_view alphabet) {
    Words words(1 + random() % 4);
    for (std::string& word : words) {
        for (auto length = random() % 6; length > 0; --length) word += alphabet[random() % alphabet.size()];
    }
    return words;
}

TEST(BuildTools, AreKnownByAnyOfTheirNames) {
    using build_tools::Tool;
    const std::vector<std::pair<const char*, Tool>> cases = {
        {"/usr/bin/x86_64-linux-gnu-g++-12", Tool::gcc},
        {"x86_64-conda-linux-gnu-cc", Tool::gcc},
        {"clang++-16.0", Tool::gcc},
        {"/usr/local/cuda-13.0/bin/nvcc", Tool::nvcc},
        {"llvm-strip-14", Tool::strip},
        {"x86_64-linux-gnu-ld.bfd", Tool::linker},
        {"clang-tidy-16", Tool::none},
        {"gcc-ar-12", Tool::none},
        {"/opt/gcc/cc1plus", Tool::none},
        {"sccache", Tool::none},
        {"", Tool::none},
        {"-12", Tool::none},
    };
    for (const auto& [path, tool] : cases) EXPECT_EQ(build_tools::tool_named(path), tool) << path;
}

TEST(DebugFlags, DropWhatUndoesThemAndKeepTheRestInOrder) {
    EXPECT_EQ(filtered(Dialect::gcc, "-O -Os -DNDEBUG -g0 -g3 -flto=auto -s -shared -std=c++17 a.c"),
              "-DNDEBUG -g3 -shared -std=c++17 a.c");
    EXPECT_EQ(filtered(Dialect::gcc, "-Wl,-O1,-s,-z,now -Wl,-S -Xlinker --strip-all -Xlinker -z"),
              "-Wl,-O1,-z,now -Xlinker -z");
    EXPECT_EQ(filtered(Dialect::gcc, "-D _FORTIFY_SOURCE=2 -Wp,-D_FORTIFY_SOURCE=3,-DX"), "-Wp,-DX");
}

TEST(DebugFlags, KeepBehaviour) {
    EXPECT_EQ(filtered(Dialect::gcc, "-Ofast -ffile-prefix-map=/a=."), "-ffast-math -fmacro-prefix-map=/a=.");
}

TEST(DebugFlags, LeaveValuesAloneThatLookLikeOptions) {
    const std::string line = "-o -O3 -MT -s -I -g0 -mllvm -O2 -Wl,-rpath,/a,,b";
    EXPECT_EQ(filtered(Dialect::gcc, line), line);
}

TEST(DebugFlags, TakeAnOptionThatIsPassedOnTogetherWithItsCarrier) {
    EXPECT_EQ(
        filtered(Dialect::gcc, "-Xarch_device -O3 -c -Xarch_host -DA -Xarch_sm_90 -g0 -Xclang -O2 -Xcuda-ptxas -O3"),
        "-c -Xarch_host -DA");
    EXPECT_EQ(filtered(Dialect::gcc, "-Xlinker --icf -Xlinker all -Xlinker -o -Xlinker -s"), "-Xlinker -o -Xlinker -s");
    EXPECT_EQ(filtered(Dialect::nvcc, "-Xptxas=--register-usage-level=10,-v -Xptxas -regUsageLevel -Xptxas 5"),
              "-Xptxas=-v");
}

TEST(DebugFlags, ReachIntoNvccsLists) {
    EXPECT_EQ(
        filtered(Dialect::nvcc, "-O 3 --optimize=2 -lineinfo -G -objtemp -Xptxas -O3 -Xptxas=-v,--opt-level,3,-O2"),
        "-objtemp -Xptxas=-v");
    EXPECT_EQ(filtered(Dialect::nvcc, R"(-Xcompiler -O3,'-fPIC',-Wl\,-s\,-z\,now)"),
              R"(-Xcompiler '-fPIC',-Wl\,-z\,now)");
    EXPECT_EQ(filtered(Dialect::nvcc, "-dlto -gencode=arch=compute_90,code=[lto_90] -g0"),
              "-gencode=arch=compute_90,code=[sm_90]");
    EXPECT_EQ(without_harmful_flags(Dialect::nvcc, {"-Xcompiler", "-O2 -fPIC"}, Treatment::debug),
              words_of("-Xcompiler -fPIC"));
}

TEST(DebugFlags, AFileThatIsLeftOutLosesOnlyWhatWouldHarmOthers) {
    EXPECT_EQ(filtered(Dialect::nvcc, "-O3 -lineinfo -Xcompiler -flto,-O3 -Xlinker -s", Treatment::keep_optimized),
              "-O3 -lineinfo -Xcompiler -O3");
}

TEST(DebugFlags, AnyCommandLineIsSettledAfterOnePass) {
    const Words pool = words_of(
        "-O3 -O -o -s -Wl,-s,-x -Wl, -Xlinker -Xcompiler -Xptxas -O2,-v \" -D -x a.c -gencode lto_90 -Xcompiler=");
    std::mt19937 random(1);
    for (int round = 0; round < 2000; ++round) {
        Words words(random() % 7);
        for (std::string& word : words) word = pool[random() % pool.size()];
        const auto dialect = round % 2 == 0 ? Dialect::gcc : Dialect::nvcc;
        const Words once = without_harmful_flags(dialect, words, Treatment::debug);
        EXPECT_EQ(without_harmful_flags(dialect, once, Treatment::debug), once) << join(words, " ");
    }
}

TEST(Compilation, IsReadFromTheCommand) {
    const auto compile = read_compilation(Dialect::gcc, words_of("-include a.h -MMD -c src/b.cpp -o out/b.o")).value();
    EXPECT_EQ(compile.sources, std::vector<Path>{"src/b.cpp"});
    EXPECT_EQ(compile.header_list, "out/b.d");
    EXPECT_FALSE(compile.links);

    const auto link = read_compilation(Dialect::nvcc, words_of("-ccbin g++ -dlink a.o --output-file=b.o")).value();
    EXPECT_EQ(link.other_inputs, std::vector<Path>{"a.o"});
    EXPECT_EQ(link.output, "b.o");
    for (const char* line : {"--version", "-v", "-E a.c", "-c a.s", "-x c -", "-print-file-name=libc.so"}) {
        EXPECT_FALSE(read_compilation(Dialect::gcc, words_of(line))) << line;
    }
}

TEST(ResponseFile, HasQuotesAndEscapesAndAnyLineEnds) {
    EXPECT_EQ(parse_response_file("\xef\xbb\xbf-I\"a b\"\r\n'c\"d' e\\ f \"\""), (Words{"-Ia b", "c\"d", "e f", ""}));
}

TEST(OptionsFile, IsReadAsNvccReadsIt) {
    EXPECT_EQ(parse_options_file(R"(-DA='1' -DB="a b" -DC=\"c\" -DD=\\\"d\\\" -DE=a\\,b)"),
              (Words{"-DA='1'", "-DB=a b", "-DC=c", R"(-DD=\"d\")", R"(-DE=a\,b)"}));
    EXPECT_EQ(parse_options_variable(R"(-DA='1'  -DB="a b")"), (Words{"-DA='1'", R"(-DB="a b")"}));
}

TEST(ResponseFile, AnyWordsSurviveARoundTrip) {
    std::mt19937 random(2);
    for (int round = 0; round < 2000; ++round) {
        const Words words = random_words(random, "a \n\\\"'");
        EXPECT_EQ(parse_response_file(format_response_file(words)), words);
    }
}

TEST(ResponseFile, OneThatNamesItselfOrIsMissingIsLeftForTheCompiler) {
    const PrivateFolder folder;
    const std::string word = '@' + (folder.path() / "loop").string();
    EXPECT_EQ(expand_response_files({word}), Words{word});
    write_file(folder.path() / "loop", {word, " ", word});
    EXPECT_EQ(expand_response_files({word}).back(), word);
}

TEST(DependencyFile, GivesThePrerequisitesOfEveryRule) {
    EXPECT_EQ(parse_dependency_file("my\\ a.o : my\\ a.c \\\n  c:d.h $$e\\#.h\nb.h:\n"),
              (std::vector<Path>{"my a.c", "c:d.h", "$e#.h"}));
}

TEST(Rows, AnyFieldsSurviveARoundTripAndAnUnfinishedRowIsLeftOut) {
    std::mt19937 random(3);
    for (int round = 0; round < 2000; ++round) {
        const Row row = random_words(random, "tn\t\n\r\\\xff");
        const std::string line = encode_row(row);
        EXPECT_EQ(decode_rows(line + line.substr(0, line.size() - 1)), Rows{row});
    }
}

TEST(Only, MatchesTailsAndFoldersWithinTheProject) {
    const ShimSettings settings{.project = "/src/p", .source_copy = "/src/p/.m"};
    for (const char* glob : {"a.cu", "ops/*.cu", "./ops/a.cu", "ops", "ops/", "/src/p/ops/a.*"}) {
        EXPECT_TRUE(settings.matches(glob, "/src/p/.m/src/p/ops/a.cu")) << glob;
    }
    for (const char* glob : {"src", "src/*", "s/a.cu", "a.c"})
        EXPECT_FALSE(settings.matches(glob, "/src/p/ops/a.cu")) << glob;
    EXPECT_TRUE(settings.matches("fast.pyx", "/src/p/fast.cpp"));
}

}  // namespace
}  // namespace pycudadbg::core
