#pragma once

#include <string>
#include <vector>

#include "core/binary/device_module.hpp"

namespace pycudadbg::core {

// A C++ file as `-E -dD` leaves it, into which statements can be put with no line moving. By then it has its headers,
// and neither comments nor macros can hide where a statement starts.
class PreprocessedSource {
public:
    // Relative names of files are taken from `folder`.
    PreprocessedSource(std::string_view text, const Path& folder);

    // Just before a statement.
    struct Spot {
        std::size_t offset = 0;
        bool is_lone_body = false;  // Of an `if`, an `else` or a loop, with no braces.
    };

    // Where a breakpoint there would stop, each time that the file is included. None in the middle of a statement.
    [[nodiscard]] std::vector<Spot> spots_for(const SourceLine& place) const;

    // The #define and #undef lines that come before it.
    [[nodiscard]] std::string macros_at(const Spot& spot) const;

    struct Insertion {
        Spot spot;
        std::string statement;  // On one line.
    };
    [[nodiscard]] std::string with(std::vector<Insertion> insertions) const;

private:
    // Lines that follow each other in one file.
    struct Stretch {
        Path file;
        int first_line = 0;
        std::size_t begin = 0;
        std::size_t end = 0;
    };

    std::string text_;
    std::vector<Stretch> stretches_;
    std::vector<std::pair<std::size_t, std::string>> macros_;  // Each with where it was.
};

}  // namespace pycudadbg::core
