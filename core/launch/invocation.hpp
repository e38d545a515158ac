// How to run a program again, for the commands that are printed for the user.
#pragma once

#include "core/python/target.hpp"

namespace pycudadbg::core {

struct Invocation {
    std::string words{};  // What follows a command's own options. For a shell.
    Path folder{};        // The program's.
};

// The options as the user gave them. Empty ones are left out.
struct Surroundings {
    std::string python{};
    std::string folder{};
    std::vector<std::string> variables{};
    std::vector<std::string> user_code{};
};

// "-m pytest -k 'a or b'"
std::string shell_words_of(const Target& target);

Invocation invocation_of(const Target& target, const Surroundings& surroundings);

}  // namespace pycudadbg::core
