#pragma once

#include <functional>
#include <map>
#include <memory>

#include "gdb/api/breakpoints.hpp"

namespace pycudadbg::gdb {

// Keeps each breakpoint's file as it was when the breakpoint was set, so that it can follow its line through an edit.
class LineAnchors {
public:
    // `find_file` gives the file that a breakpoint's name means, or nothing if that is not clear.
    using FileFinder = std::function<core::Path(const core::Path& tail)>;
    explicit LineAnchors(FileFinder find_file) : find_file_(std::move(find_file)) {}

    void add(const Breakpoint& breakpoint);

    // The line that it is on now, from which it is then followed. Not if the next run will have the file's old code.
    int follow(const Breakpoint& breakpoint, const std::function<bool(const core::Path&)>& has_old_code);

private:
    using Text = std::shared_ptr<const std::vector<std::string>>;
    struct Source {
        core::Path path;
        std::filesystem::file_time_type written{};
        Text text{};
    };

    const Source& read(const core::Path& tail);

    FileFinder find_file_;
    std::map<core::Path, Source> latest_;  // By tail.
    std::map<int, Text> texts_;            // By breakpoint.
};

}  // namespace pycudadbg::gdb
