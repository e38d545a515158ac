#pragma once

#include <vector>

#include "core/build/events.hpp"
#include "core/build/journal.hpp"
#include "core/build/shim_settings.hpp"
#include "core/process/environment.hpp"
#include "core/process/private_folder.hpp"

namespace pycudadbg::core {

// The launcher's side of the shims: puts them into a build, and hears from them. They work for as
// long as the private folder lasts.
class Shims {
public:
    Shims(PrivateFolder& folder, ShimSettings settings);

    void inject_into(Environment& environment) const;

    [[nodiscard]] const ShimSettings& settings() const { return settings_; }
    [[nodiscard]] const Path& journal_file() const { return journal_.file(); }

    std::vector<JournalEntry> take_new_entries();
    // All so far, whether taken or not.
    std::vector<JournalEntry> entries(JournalEntry::Kind kind);

    // As short as it can be said in the project.
    [[nodiscard]] std::string name_of(const Path& file) const;

    [[nodiscard]] Finding refusal(const Path& file, std::string_view compiler_messages) const;
    void report_unmatched_globs(const std::vector<Path>& sources, const BuildListener& listener) const;

private:
    ShimSettings settings_;
    Path folder_;
    Path hook_;
    Journal journal_;
    std::vector<JournalEntry> entries_;
};

Finding debug_objects_left(std::string where);

}  // namespace pycudadbg::core
