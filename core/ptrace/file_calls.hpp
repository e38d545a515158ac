// The system calls that name a file, and what each does with it.
#pragma once

#include <sys/user.h>

#include <vector>

#include "core/util/files.hpp"
#include "core/util/ids.hpp"

namespace pycudadbg::core {

struct FileUse {
    enum class Kind {
        look,  // At whether it is there, or at its status.
        read,  // A file's bytes, or a folder's names.
        execute,
        change,   // Its bytes or its status, going by what it holds.
        replace,  // It is made anew, whether or not it is there.
        create,   // The call fails if it is there.
        remove,
    };

    Kind kind = Kind::look;
    Path path;  // Absolute, and otherwise as it was spelled.
    bool follows_link = true;
    int argument = 0;  // The one that holds the path.

    [[nodiscard]] bool writes() const { return kind >= Kind::change; }
};

// From now on each such call, here and in all descendants, stops for the tracer. False if that is not allowed.
bool stop_at_file_calls();

// For a thread that has stopped so. A rename and a link use two files.
std::vector<FileUse> files_used_by(OsThreadId thread, user_regs_struct registers);

}  // namespace pycudadbg::core
