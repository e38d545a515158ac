// Every file that the user names is written through these, as a forgotten word makes `--json train.py` of a command.
// All fail with a finding.
#pragma once

#include <functional>

#include "core/util/files.hpp"

namespace pycudadbg::core {

// For --json, --log, --timeline and --checksums. It is emptied only if it holds what one of those has written.
OutputFile open_users_output(const Path& path);

// Fails if there is a regular file here that is not empty, and starts with anything else.
void require_replaceable(const Path& path, std::string_view magic, std::string_view kind);

// In one step that is safe from a crash, through links, and keeping the mode and owner. `fill` is given an empty file
// that it can map, and returns false with errno set if it cannot write. A device or a pipe is sent the result.
void replace_users_file(const Path& path, const std::function<bool(const Descriptor&)>& fill);

}  // namespace pycudadbg::core
