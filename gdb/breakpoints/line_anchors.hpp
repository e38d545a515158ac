#pragma once

#include <functional>
#include <map>
#include <memory>

#include "core/stack/user_code.hpp"
#include "gdb/api/breakpoints.hpp"

namespace pycudadbg::gdb {

// Keeps each breakpoint's file as it was when the breakpoint was set, so that it can follow its line through an edit.
class LineAnchors {
public:
    explicit LineAnchors(const core::UserCode& user_code) : user_code_(user_code) {}

    // A file that is not the project's is taken from `folder`.
    void add(const Breakpoint& breakpoint, const core::Path& folder);
    // The line that it is on now, from which it is then followed. Not if the next run will have the file's old code.
    int follow(const Breakpoint& breakpoint, const std::function<bool(const core::Path&)>& has_old_code);

private:
    using Text = std::shared_ptr<const std::vector<std::string>>;
    struct Source {
        core::Path path;
        std::filesystem::file_time_type written{};
        Text text{};
    };

    core::Path find_file(const core::Path& tail, const core::Path& folder);
    const Source& read(const core::Path& tail);

    const core::UserCode& user_code_;
    std::multimap<core::Path, core::Path> project_files_;  // By name.
    std::map<core::Path, Source> latest_;                  // By tail.
    std::map<int, Text> texts_;                            // By breakpoint.
};

}  // namespace pycudadbg::gdb
