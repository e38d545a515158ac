#pragma once

#include <string>
#include <string_view>

#include "core/util/files.hpp"

namespace pycudadbg::core {

// A file's size and times, of which no program can set the last. Empty if there is no such file.
std::string stamp_of(const Path& file);

// Sixteen hexadecimal digits. It tells accidents apart, not attacks.
std::string digest_of(std::string_view bytes);

// A file as it was when a build read it.
struct Fingerprint {
    Path file;
    std::string stamp;
    std::string digest{};  // If it is known, a file that was only touched has not changed.

    // With a digest, unless the file is too large to read.
    static Fingerprint of(const Path& file);

    [[nodiscard]] bool has_changed() const;
};

}  // namespace pycudadbg::core
