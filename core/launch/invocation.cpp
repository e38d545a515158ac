#include "core/launch/invocation.hpp"

#include <fmt/core.h>

#include "core/util/text.hpp"

namespace pycudadbg::core {

std::string shell_words_of(const Target& target) {
    std::vector<std::string> words;
    if (target.kind == Target::Kind::module) words.emplace_back("-m");
    if (target.kind == Target::Kind::code) words.emplace_back("-c");
    for (const std::string& word : target.words) words.push_back(shell_quote(word));
    return join(words, " ");
}

Invocation invocation_of(const Target& target, const Surroundings& surroundings) {
    std::string words;
    const auto add = [&](const char* option, const std::string& value) {
        if (!value.empty()) words += fmt::format("{} {} ", option, shell_quote(value));
    };
    add("--python", surroundings.python);
    add("--cwd", surroundings.folder);
    for (const std::string& variable : surroundings.variables) add("--env", variable);
    for (const std::string& glob : surroundings.user_code) add("--user-code", glob);
    return {words + (target.kind == Target::Kind::command ? "-- " : "") + shell_words_of(target),
            resolved(surroundings.folder.empty() ? "." : surroundings.folder)};
}

}  // namespace pycudadbg::core
