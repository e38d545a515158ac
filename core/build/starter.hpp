// The small projects that `pycudadbg new` writes.
#pragma once

#include <string>
#include <vector>

#include "core/util/files.hpp"

namespace pycudadbg::core {

std::vector<std::string> starter_names();

// Fails, with nothing written, if there is no such template or any of its files is in the way.
void write_starter(const std::string& name, const Path& folder);

}  // namespace pycudadbg::core
