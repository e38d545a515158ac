#include "core/process/private_folder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "core/process/environment.hpp"
#include "core/util/finding.hpp"

namespace pycudadbg::core {
namespace {

bool is_plain_letter(char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9') ||
           std::string_view("/._+-").find(letter) != std::string_view::npos;
}

bool is_plain_path(const Path& path) { return path.is_absolute() && PrivateFolder::is_plain(path.native()); }

}  // namespace

PrivateFolder::PrivateFolder() {
    constexpr std::size_t longest_parent = 80;  // A socket's whole path must fit in 107 bytes.
    for (const Path& parent : {Path(Environment::current().get("TMPDIR")), Path("/tmp"), Path("/dev/shm")}) {
        if (!is_plain_path(parent) || parent.native().size() > longest_parent) continue;
        if (std::string name = parent / "pycudadbg-XXXXXX"; mkdtemp(name.data()) != nullptr) {
            path_ = name;
            return;
        }
    }
    throw FatalError(error("launch.no-temporary-folder",
                           fmt::format("cannot make a temporary folder: {}", std::strerror(errno)),
                           "set TMPDIR to a short path, with no spaces, that you may write to"));
}

PrivateFolder::~PrivateFolder() { remove(); }

bool PrivateFolder::is_plain(std::string_view text) { return std::ranges::all_of(text, is_plain_letter); }

Path PrivateFolder::reserve(const Path& name) {
    const Path folder = path_ / std::to_string(++reserved_);
    std::filesystem::create_directory(folder);
    std::string plain = name.filename();
    std::ranges::replace_if(plain, std::not_fn(is_plain_letter), '_');
    return folder / plain;
}

Path PrivateFolder::plain_name_for(const Path& file) {
    if (is_plain_path(file)) return file;
    Path link = reserve(file);
    std::filesystem::create_symlink(file, link);
    return link;
}

void PrivateFolder::remove() const noexcept { remove_quietly(path_); }

}  // namespace pycudadbg::core
