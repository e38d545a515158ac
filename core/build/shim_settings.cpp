#include "core/build/shim_settings.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "core/build/mirror.hpp"
#include "core/build/rows.hpp"

namespace pycudadbg::core {
namespace {

constexpr std::string_view settings_format = "shim settings 1";

}  // namespace

void ShimSettings::save_in(const Path& folder) const {
    Rows rows = {{project, mirror, object_records, within}};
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

Path ShimSettings::original_of(const Path& file) const { return original_in(mirror, file); }

bool ShimSettings::wants_debug(const Path& source) const {
    return only.empty() || std::ranges::any_of(only, [&](const std::string& glob) { return matches(glob, source); });
}

bool ShimSettings::matches(const std::string& glob, const Path& source) const {
    std::string pattern = Path(glob).lexically_normal();
    if (pattern.ends_with('/')) pattern.pop_back();
    Path name = original_of(source);
    if (!pattern.starts_with('/') && is_inside(name, project)) name = "/" / name.lexically_relative(project);
    if (pattern.ends_with(".pyx")) name.replace_extension(".pyx");  // What is compiled is Cython's translation.
    return fnmatch((pattern.starts_with('/') ? pattern : "*/" + pattern).c_str(), name.c_str(), FNM_LEADING_DIR) == 0;
}

}  // namespace pycudadbg::core
