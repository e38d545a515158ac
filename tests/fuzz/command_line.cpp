// A build tool's arguments, one on each line. The same text is also read as a response file and a dependency file.
#include "core/build/compiler_files.hpp"
#include "core/build/debug_flags.hpp"
#include "core/util/text.hpp"
#include "tests/fuzz/fuzz.hpp"

void pycudadbg::fuzz::try_input(std::string_view input) {
    using enum core::Dialect;
    if (core::contains(input, "@")) return;  // It would name a file of this machine.
    core::Words words;
    for (const auto line : core::split(input, '\n')) words.emplace_back(line);
    for (const core::Dialect dialect : {gcc, nvcc, device_compiler, linker, strip, objcopy}) {
        core::Words again;
        for (const core::Argument& argument : core::parse_arguments(dialect, words))
            again.insert(again.end(), argument.words.begin(), argument.words.end());
        require(again == words, "every word is in one argument");

        core::read_compilation(dialect, words);
        core::without_harmful_flags(dialect, words, core::Treatment::debug);
        core::without_harmful_flags(dialect, words, core::Treatment::keep_optimized);
    }
    const core::Words listed = core::parse_response_file(input);
    require(core::parse_response_file(core::format_response_file(listed)) == listed, "a response file is read back");
    core::parse_dependency_file(input);
}
