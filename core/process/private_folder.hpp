#pragma once

#include "core/util/files.hpp"

namespace pycudadbg::core {

// A temporary folder that only the user can enter. Its path is short enough for a socket, and needs
// no quoting in LD_PRELOAD or in a debugger command.
class PrivateFolder {
public:
    PrivateFolder();
    PrivateFolder(const PrivateFolder&) = delete;
    PrivateFolder& operator=(const PrivateFolder&) = delete;
    ~PrivateFolder();

    [[nodiscard]] const Path& path() const { return path_; }

    // Whether the text needs no quoting anywhere.
    static bool is_plain(std::string_view text);

    // A path in a new subfolder that needs no quoting, and keeps as much of `name` as it can.
    Path reserve(const Path& name);

    // The file's own path if that needs no quoting, else that of a link to it.
    Path plain_name_for(const Path& file);

    void remove() const noexcept;

private:
    Path path_;
    int reserved_ = 0;
};

}  // namespace pycudadbg::core
