// Where a path leads, for one that may not be there yet.
#pragma once

#include "core/util/files.hpp"

namespace pycudadbg::core {

inline bool is_at_or_inside(const Path& path, const Path& folder) { return path == folder || is_inside(path, folder); }

// With the links before its last name resolved: what `unlink` or `rename` would act on.
Path entry_named_by(const Path& path);

// As `resolved`, but also through a last link that leads to nothing yet: what `open` would create.
Path followed(const Path& path);

}  // namespace pycudadbg::core
