// setuptools knows no headers, and recompiles all of an extension or none of it. So the shim keeps
// its own account of what each output was made from.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/build/fingerprint.hpp"

namespace pycudadbg::core {

struct ObjectRecord {
    Fingerprint output;  // It has no stamp while it is being written.
    Path source{};       // Empty for a link.
    std::string command_digest{};
    bool wanted_debug = true;
    bool knows_headers = true;
    std::string refusal{};  // The compiler's messages, if it took only the original flags.
    std::vector<Fingerprint> inputs{};

    [[nodiscard]] bool is_current() const;
};

class ObjectRecords {
public:
    explicit ObjectRecords(Path folder) : folder_(std::move(folder)) {}

    void save(const ObjectRecord& record) const;
    [[nodiscard]] std::optional<ObjectRecord> find(const Path& output) const;
    [[nodiscard]] std::vector<ObjectRecord> all() const;

    // Deletes the output too, so that any build system makes it again.
    void discard(const ObjectRecord& record) const;

private:
    [[nodiscard]] Path file_for(const Path& output) const { return folder_ / digest_of(output.native()); }

    Path folder_;
};

}  // namespace pycudadbg::core
