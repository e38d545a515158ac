// Cython's C has a comment before each statement that quotes the line which it was made from. Turned into #line marks,
// those give the debug info the user's own lines, whichever way the project runs Cython, and even if it ships the C.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/util/files.hpp"

namespace pycudadbg::core {

// The user's file that Cython knew by this name. Empty if there is none.
using CythonSourceFinder = std::function<Path(const Path& name)>;

// Nothing unless Cython has made it. Only the bodies of the user's functions get their lines, and only while the source
// still has those that are quoted. The rest stays the file `name`'s.
std::optional<std::string> with_cython_lines(const Path& name, std::string_view content,
                                             const CythonSourceFinder& find);

}  // namespace pycudadbg::core
