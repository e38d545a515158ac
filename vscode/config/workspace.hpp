#pragma once

#include "vscode/config/entries.hpp"
#include "vscode/config/merge.hpp"

namespace pycudadbg::vscode {

// What it takes to bring a workspace's .vscode folder up to date. Nothing is written until apply().
class WorkspaceUpdate {
public:
    struct Change {
        core::Path file;
        std::string before;
        std::string after;
        Json record;
    };

    // A file that cannot be read for certain is reported, and left out.
    WorkspaceUpdate(core::Path workspace, Entries entries, const core::FindingSink& report);

    [[nodiscard]] const std::vector<Change>& changes() const { return changes_; }
    [[nodiscard]] bool lacks_symbol_links() const;

    // What will still be broken in launch.json afterwards.
    [[nodiscard]] std::vector<core::Finding> broken_entries() const;

    void apply(const std::function<void(const Change&)>& on_written);

private:
    void plan(const std::string& file_name, const List& list, const Json& wanted, const core::FindingSink& report);

    core::Path workspace_;
    Entries entries_;
    Json record_;  // What we last wrote, by which the user's changes are told from ours.
    Json new_record_;
    std::vector<Change> changes_;
    Json configurations_;
};

}  // namespace pycudadbg::vscode
