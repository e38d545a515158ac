// What the shims of one build tell the launcher.
#pragma once

#include <string>
#include <vector>

#include "core/util/files.hpp"

namespace pycudadbg::core {

struct JournalEntry {
    enum class Kind {
        note,  // From the script that drives the build.
        started,
        debug,     // `source` was compiled into `output`, as wanted.
        left_out,  // The same, but --only did not match it.
        refused,   // The same, but only with its original flags.
        failed,
        linked,
    };

    Kind kind = Kind::note;
    Path source{};
    Path output{};
    std::string text{};  // The note, or the compiler's messages.
};

// Any number of processes may add to it at once.
class Journal {
public:
    explicit Journal(Path file) : file_(std::move(file)) {}

    [[nodiscard]] const Path& file() const { return file_; }

    // An entry that cannot be written is lost: the build matters more.
    void add(const JournalEntry& entry) const;

    std::vector<JournalEntry> take_new_entries();

private:
    Path file_;
    Descriptor reader_;
    std::string unfinished_;
};

}  // namespace pycudadbg::core
