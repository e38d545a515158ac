#include "core/util/installed_packages.hpp"

#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

std::string percent_decoded(std::string_view url) {
    std::string text;
    while (!url.empty()) {
        const auto byte = url.front() == '%' ? parse_number<std::uint8_t>(url.substr(1, 2), 16) : std::nullopt;
        text += byte ? static_cast<char>(*byte) : url.front();
        url.remove_prefix(std::min<std::size_t>(byte ? 3 : 1, url.size()));
    }
    return text;
}

// Conda's packages name a folder too, on the machine that built them. A URL has no quote in it.
Path local_origin(const Path& dist_info) {
    constexpr std::string_view scheme = "\"file://";
    const std::string origin = read_file(dist_info / "direct_url.json").value_or("");
    const auto start = origin.find(scheme);
    if (start == std::string::npos) return {};
    const auto url = std::string_view(origin).substr(start + scheme.size());
    const Path folder = percent_decoded(url.substr(0, url.find('"')));
    return is_folder(folder) ? resolved(folder) : Path();
}

// A row of RECORD is the path, quoted if need be, then a hash and a size that have no commas.
std::string recorded_path(std::string_view row) {
    for (int column = 0; column < 2; ++column) row = row.substr(0, row.rfind(','));
    if (row.size() < 2 || !row.starts_with('"')) return std::string(row);
    return replace_all(std::string(row.substr(1, row.size() - 2)), "\"\"", "\"");
}

}  // namespace

std::optional<Path> installed_package_folder(const Path& file) {
    for (Path at = file; at.has_relative_path(); at = at.parent_path()) {
        const Path parent = at.parent_path().filename();
        if (parent == "site-packages" || parent == "dist-packages") return at;
    }
    return std::nullopt;
}

std::set<Path> locally_installed_files(const Path& site_packages, const Path& project) {
    std::set<Path> files;
    for (const Path& entry : list_folder(site_packages)) {
        const Path origin = entry.extension() == ".dist-info" ? local_origin(entry) : Path();
        if (origin.empty() || (!project.empty() && origin != project)) continue;
        const std::string record = read_file(entry / "RECORD").value_or("");
        for (const auto row : split(record, '\n')) files.insert(site_packages / recorded_path(row));
    }
    return files;
}

}  // namespace pycudadbg::core
