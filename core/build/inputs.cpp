#include "core/build/inputs.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "core/build/project.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr auto aspect_names = std::to_array<std::string_view>({"input", "presence", "names", "source-names"});
constexpr auto redo_names = std::to_array<std::string_view>({"build", "scripts", "compiling"});

std::set<std::string_view> names_in(std::string_view list) {
    const auto names = split(list, '/');
    return {names.begin(), names.end()};
}

std::optional<Change> change_of_presence(const Input& input) {
    const Path& file = input.seen.file;
    if (presence_of(file) == input.seen.stamp) return std::nullopt;
    if (input.is_source && input.seen.stamp.empty() && is_in_output_folder(file)) return std::nullopt;
    return Change{file, input.is_source};
}

std::optional<Change> change_of_names(const Input& input) {
    const Path& folder = input.seen.file;
    if (!input.seen.stamp.empty() && stamp_of(folder) == input.seen.stamp) return std::nullopt;
    const bool is_any_name_wanted = input.aspect == Input::Aspect::names;
    const auto generated = names_in(input.generated);
    auto before = names_in(input.seen.digest);
    std::optional<Change> change;
    for (const Path& entry : list_folder(folder)) {
        const std::string name = entry.filename();
        if (before.erase(name) > 0 || generated.contains(name) || name == "__pycache__") continue;
        if (input.is_source && copy_action_for(entry) == CopyAction::leave_out) continue;
        if (input.is_source && brings_sources(entry)) return Change{entry, true};
        if (is_any_name_wanted) change = {entry, false};
    }
    // A file that was used is an input of its own.
    if (is_any_name_wanted && !before.empty()) change = {folder / *before.begin(), false};
    return change;
}

}  // namespace

Row Input::as_row() const {
    return {std::string(aspect_names.at(static_cast<std::size_t>(aspect))),
            seen.file,
            seen.stamp,
            seen.digest,
            std::string(redo_names.at(static_cast<std::size_t>(redo))),
            is_source ? "source" : "other",
            generated};
}

std::optional<Input> Input::from_row(const Row& row) {
    const auto* aspect = std::ranges::find(aspect_names, row.front());
    if (aspect == aspect_names.end() || row.size() < 4) return std::nullopt;
    Input input{Aspect(aspect - aspect_names.begin()), {row[1], row[2], row[3]}};
    if (row.size() < 7) return input;  // As format 1 has them.
    input.redo = Redo(std::ranges::find(redo_names, row[4]) - redo_names.begin());
    input.is_source = row[5] == "source";
    input.generated = row[6];
    return input;
}

std::optional<Change> change_of(const Input& input) {
    if (input.aspect == Input::Aspect::presence) return change_of_presence(input);
    if (input.aspect != Input::Aspect::content) return change_of_names(input);
    return input.seen.has_changed() ? std::optional(Change{input.seen.file, input.is_source}) : std::nullopt;
}

std::string presence_of(const Path& path) {
    std::error_code ignored;
    const auto status = std::filesystem::status(path, ignored);
    return is_directory(status) ? "folder" : exists(status) ? "file" : "";
}

std::string names_of(const std::vector<Path>& entries) {
    std::string names;
    for (const Path& entry : entries) {
        if (entry.filename() != "__pycache__") names += entry.filename().native() + '/';
    }
    return names;
}

VariableDigests digests_of(const Environment& environment) {
    static const std::vector<const char*> of_the_session = {"_",
                                                            "PWD",
                                                            "OLDPWD",
                                                            "SHLVL",
                                                            "PS[0-4]",
                                                            "PROMPT_COMMAND",
                                                            "HIST*",
                                                            "TERM",
                                                            "TERM_*",
                                                            "COLORTERM",
                                                            "LS_COLORS",
                                                            "COLUMNS",
                                                            "LINES",
                                                            "GPG_TTY",
                                                            "SSH_*",
                                                            "TMUX",
                                                            "TMUX_*",
                                                            "STY",
                                                            "WINDOW",
                                                            "WINDOWID",
                                                            "DISPLAY",
                                                            "XAUTHORITY",
                                                            "XDG_SESSION_*",
                                                            "DBUS_*",
                                                            "VSCODE_*",
                                                            "GIT_ASKPASS",
                                                            "GNOME_TERMINAL_*",
                                                            "KONSOLE_*",
                                                            "KITTY_*",
                                                            "WT_SESSION",
                                                            "INVOCATION_ID",
                                                            "JOURNAL_STREAM",
                                                            "PYCUDADBG_*"};
    const Environment ignored = environment.only(of_the_session);
    VariableDigests digests;
    for (const std::string& assignment : environment.assignments()) {
        const std::string name = assignment.substr(0, assignment.find('='));
        if (!ignored.has(name)) digests[name] = digest_of(assignment);
    }
    return digests;
}

std::vector<std::string> changed_variables(const VariableDigests& before, const VariableDigests& now) {
    VariableDigests differing;
    std::ranges::set_symmetric_difference(before, now, std::inserter(differing, differing.end()));
    std::vector<std::string> names;
    for (const auto& variable : differing) names.push_back(variable.first);
    return names;
}

}  // namespace pycudadbg::core
