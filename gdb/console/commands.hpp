#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gdb/api/job.hpp"

namespace pycudadbg::gdb {

// Where `list` goes on from.
struct ListPosition {
    core::Path file;
    int next_line = 0;
};

// What a command's handler works with.
struct CommandContext {
    Job& job;
    const Listener& show;
    ListPosition& listing;
};

// The prompt's command language.
class Commands {
public:
    Commands(Job& job, Listener show) : show_(std::move(show)), context_{job, show_, listing_} {}

    // The job must be stopped. A command that fails shows its finding; only the job's failure is thrown.
    void execute(std::string_view line);

    // What an empty line after this one means: the same again, or nothing.
    static std::string repetition(std::string_view line);

    // Whether it starts with the whole name of one of our commands, and does not read as an expression.
    static bool is_spelled_out(std::string_view line);

    // Whole lines that `line` could become.
    std::vector<std::string> complete(std::string_view line);

private:
    Listener show_;
    ListPosition listing_;
    CommandContext context_;
};

}  // namespace pycudadbg::gdb
