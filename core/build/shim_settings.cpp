#include "core/build/shim_settings.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "core/build/source_copy.hpp"
#include "core/util/rows.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr std::string_view settings_format = "shim settings 1";

// Those that are no headers. One that is found through -I is known only by the name that it is given.
void add_included_sources(const Path& source, std::set<Path>& found) {
    const std::string content = read_file(source).value_or("");
    for (std::string_view line : split(content, '\n')) {
        line = trim(line);
        if (!line.starts_with('#') || !trim(line.substr(1)).starts_with("include")) continue;
        const auto start = line.find_first_of("\"<") + 1;
        const Path name = line.substr(start, line.find_first_of("\">", start) - start);
        if (!is_compiled_source(name) || !name.extension().native().starts_with(".c") || name.extension() == ".cuh")
            continue;
        const Path file = resolved(source.parent_path() / name);
        if (found.insert(file).second) add_included_sources(file, found);
    }
}

}  // namespace

void ShimSettings::save_in(const Path& folder) const {
    Rows rows = {{project, source_copy, object_records, within}};
    for (const std::string& glob : only) rows.push_back({glob});
    save_rows(folder / "settings", settings_format, rows);
}

std::optional<ShimSettings> ShimSettings::load_from(const Path& folder) {
    const auto rows = load_rows(folder / "settings", settings_format);
    if (!rows || rows->empty() || rows->front().size() != 4) return std::nullopt;
    const Row& folders = rows->front();
    ShimSettings settings{{}, folders[0], folders[1], folders[2], folders[3]};
    for (auto row = rows->begin() + 1; row != rows->end(); ++row) settings.only.push_back(row->front());
    return settings;
}

Path ShimSettings::original_of(const Path& file) const { return original_in(source_copy, file); }

bool ShimSettings::wants_debug(const Path& source) const {
    return only.empty() || std::ranges::any_of(only, [&](const std::string& glob) { return matches(glob, source); });
}

bool ShimSettings::matches(const std::string& glob, const Path& source) const {
    std::set<Path> sources = {source};
    add_included_sources(source, sources);
    return std::ranges::any_of(sources, [&](const Path& each) { return matches_name(glob, each); });
}

bool ShimSettings::matches_name(const std::string& glob, const Path& source) const {
    std::string pattern = Path(glob).lexically_normal();
    if (pattern.ends_with('/')) pattern.pop_back();
    Path name = original_of(source);
    if (!pattern.starts_with('/') && is_inside(name, project)) name = "/" / name.lexically_relative(project);
    if (pattern.ends_with(".pyx")) name.replace_extension(".pyx");  // What is compiled is Cython's translation.
    return fnmatch((pattern.starts_with('/') ? pattern : "*/" + pattern).c_str(), name.c_str(), FNM_LEADING_DIR) == 0;
}

}  // namespace pycudadbg::core
