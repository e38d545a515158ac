// Packages in site-packages.
#pragma once

#include <optional>
#include <set>

#include "core/util/files.hpp"

namespace pycudadbg::core {

// The entry directly under site-packages that is or holds `file`.
std::optional<Path> installed_package_folder(const Path& file);

// The files that were installed from a project folder on this machine, as by `pip install .`; or from just that one.
std::set<Path> locally_installed_files(const Path& site_packages, const Path& project = {});

}  // namespace pycudadbg::core
