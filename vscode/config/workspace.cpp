#include "vscode/config/workspace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "core/build/project.hpp"
#include "core/build/store.hpp"
#include "core/util/users_files.hpp"
#include "vscode/config/lint.hpp"

namespace pycudadbg::vscode {
namespace {

constexpr int record_format = 1;

core::Path record_file(const core::Path& workspace) { return workspace / core::state_folder_name / "vscode.json"; }

Json load_record(const core::Path& workspace) {
    const Json record = Json::parse(core::read_file(record_file(workspace)).value_or(""), nullptr, false);
    return record.is_object() && record.value("format", Json()) == record_format ? record
                                                                                 : Json{{"format", record_format}};
}

// Empty if there is none.
std::string read_settings(const core::Path& file) {
    std::error_code absent;
    if (!std::filesystem::exists(file, absent) && !absent) return {};
    if (core::is_file(file) && std::filesystem::file_size(file) > largest_file)
        throw too_large(file, fmt::format("is over {} MiB", largest_file >> 20U));
    if (auto text = core::read_file(file)) return std::move(*text);
    throw core::FatalError(core::error("vscode.unreadable",
                                       fmt::format("cannot read {}: {}", file.string(),
                                                   core::is_folder(file) ? "it is a folder" : std::strerror(errno)),
                                       "it was left as it is; check its permissions"));
}

}  // namespace

WorkspaceUpdate::WorkspaceUpdate(core::Path workspace, Entries entries, const core::FindingSink& report)
    : workspace_(std::move(workspace)),
      entries_(std::move(entries)),
      record_(load_record(workspace_)),
      new_record_(record_) {
    const auto attempt = [&](const std::string& file_name, const List& list, const Json& wanted) {
        try {
            plan(file_name, list, wanted, report);
        } catch (const core::Error& failure) {
            report(failure.finding());
        }
    };
    attempt("launch.json", {"configurations", "name", "0.2.0"}, entries_.configurations);
    attempt("tasks.json", {"tasks", "label", "2.0.0"}, entries_.tasks);
    attempt("extensions.json", {"recommendations", "", ""}, entries_.recommendations);
}

void WorkspaceUpdate::plan(const std::string& file_name, const List& list, const Json& wanted,
                           const core::FindingSink& report) {
    const Json written = record_.contains(list.key) && record_[list.key].is_array() ? record_[list.key] : Json::array();
    const core::Path file = workspace_ / ".vscode" / file_name;
    if (wanted.empty() && (written.empty() || !core::is_file(file))) return;

    std::string before = read_settings(file);
    Document document(before, file);
    const auto is_outdated = [this](const Json& value) { return is_for_another_machine(value, workspace_); };
    for (const std::string& edit : merge(document, list, written, wanted, is_outdated)) {
        report(core::warning("vscode.kept-edit",
                             fmt::format("your {} was kept, though these options ask for something else", edit),
                             "delete that entry to have it written afresh"));
    }
    if (file_name == "launch.json") configurations_ = document.value({list.key});
    if (document.text() == before) {
        new_record_[list.key] = wanted;
    } else {
        changes_.push_back({file, std::move(before), document.text(), {{list.key, wanted}}});
    }
}

std::vector<core::Finding> WorkspaceUpdate::broken_entries() const {
    return lint_configurations(configurations_, workspace_);
}

bool WorkspaceUpdate::lacks_symbol_links() const {
    return std::ranges::any_of(entries_.symbol_links,
                               [](const auto& link) { return core::link_target(link.first) != link.second; });
}

void WorkspaceUpdate::apply(const std::function<void(const Change&)>& on_written) {
    try {
        core::create_state_folder(workspace_);
        std::filesystem::create_directories(workspace_ / ".vscode");
        for (const auto& [link, file] : entries_.symbol_links) {
            std::filesystem::create_directories(link.parent_path());
            core::replace_link(link, file);
        }
    } catch (const std::filesystem::filesystem_error& problem) {
        throw core::FatalError(core::cannot_write(problem));
    }
    // After each file, or a failure would leave our own text to be taken for the user's.
    const auto save_record = [this] {
        if (std::exchange(record_, new_record_) == new_record_) return;
        core::replace_file(record_file(workspace_), {record_.dump(2), "\n"});
    };
    save_record();
    for (const Change& change : changes_) {
        core::replace_users_file(
            change.file, [&](const core::Descriptor& file) { return core::write_all(file.get(), change.after); });
        new_record_.update(change.record);
        save_record();
        on_written(change);
    }
}

}  // namespace pycudadbg::vscode
