#include "core/build/fingerprint.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdint>

namespace pycudadbg::core {

std::string stamp_of(const Path& file) {
    struct stat status {};
    if (stat(file.c_str(), &status) != 0) return {};
    return fmt::format("{}@{}.{:09}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

// FNV-1a. Digests are stored, so std::hash, which may change, will not do.
std::string digest_of(std::string_view bytes) {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
    return fmt::format("{:016x}", hash);
}

bool Fingerprint::has_changed() const {
    if (stamp_of(file) == stamp) return false;
    const auto content = digest.empty() ? std::nullopt : read_file(file);
    return !content || digest_of(*content) != digest;
}

}  // namespace pycudadbg::core
