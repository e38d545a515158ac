#include "core/build/shims.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/build/fingerprint.hpp"
#include "core/util/own_files.hpp"
#include "core/util/text.hpp"
#include "runtime/shared/build_tools.hpp"

namespace pycudadbg::core {

Shims::Shims(PrivateFolder& folder, ShimSettings settings)
    : settings_(std::move(settings)),
      folder_(folder.reserve("shim").parent_path()),
      hook_(folder.plain_name_for(own_file(build_tools::hook_name))),
      journal_(ShimSettings::journal_in(folder_)) {
    std::filesystem::create_symlink(own_file(build_tools::shim_name), folder_ / build_tools::shim_name);
    settings_.save_in(folder_);
}

void Shims::inject_into(Environment& environment) const {
    environment.append("LD_AUDIT", hook_.native());
    environment.set(build_tools::folder_variable, folder_);
    // A statically linked compiler cache cannot be hooked. It must not file our objects under release flags.
    const std::string apart = "pycudadbg-" + digest_of(join(settings_.only, "\n"));
    for (const char* name : {"CCACHE_NAMESPACE", "SCCACHE_C_CUSTOM_CACHE_BUSTER"}) environment.append(name, apart);
}

std::vector<JournalEntry> Shims::take_new_entries() {
    auto entries = journal_.take_new_entries();
    entries_.insert(entries_.end(), entries.begin(), entries.end());
    return entries;
}

std::vector<JournalEntry> Shims::entries(JournalEntry::Kind kind) {
    take_new_entries();
    std::vector<JournalEntry> found;
    std::ranges::copy_if(entries_, std::back_inserter(found),
                         [&](const JournalEntry& entry) { return entry.kind == kind; });
    return found;
}

std::string Shims::name_of(const Path& file) const {
    return relative_if_inside(settings_.original_of(file).lexically_normal(), settings_.project);
}

Finding Shims::refusal(const Path& file, std::string_view compiler_messages) const {
    const std::string plain = without_colours(compiler_messages);
    const auto lines = split(plain, '\n');
    const auto reason = std::ranges::find_if(lines, [](std::string_view line) {
        return contains(line, "error") || contains(line, "fatal") || contains(line, "undefined reference");
    });
    return warning(
        "build.flags-refused",
        fmt::format("{} builds only with its original flags, and was built so. With debug flags: {}", name_of(file),
                    trim(reason != lines.end() ? *reason
                         : lines.empty()       ? ""
                                               : lines.front())),
        "the rest is a debug build; to debug this file too, make it build at -O0");
}

void Shims::report_unmatched_globs(const std::vector<Path>& sources, const BuildListener& listener) const {
    for (const std::string& glob : settings_.only) {
        if (std::ranges::any_of(sources, [&](const Path& source) { return settings_.matches(glob, source); })) continue;
        listener(warning("build.only-unmatched",
                         fmt::format("--only {} matches no source that was compiled, such as {}", glob,
                                     sources.empty() ? "none" : name_of(sources.front())),
                         "name the .cpp or .cu files, not the headers that they include"));
    }
}

Finding debug_objects_left(std::string where) {
    return warning("build.debug-objects", std::move(where),
                   "clean them before a release build, which would take them as up to date");
}

}  // namespace pycudadbg::core
