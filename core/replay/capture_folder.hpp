// A capture on disk, as docs/reference.md lays it out.
#pragma once

#include "core/replay/captured_launch.hpp"

namespace pycudadbg::core {

// One that has been read, and whose files are as they were written.
struct SavedCapture {
    Path folder;
    CapturedLaunch launch;

    [[nodiscard]] Path module_file() const;
    [[nodiscard]] Path memory_file() const;
    [[nodiscard]] Path changes_file() const;
    // The copy of one of the launch's sources. Empty for any other file.
    [[nodiscard]] Path copy_of(const Path& source) const;
};
using CapturePointer = std::shared_ptr<const SavedCapture>;

// Fails with a finding.
CapturePointer read_capture(const Path& folder);

// A file that is written from start to end. Its zeros take no room.
class CaptureFile {
public:
    explicit CaptureFile(Path path);

    void append(std::string_view bytes);
    [[nodiscard]] std::string read(std::uint64_t offset, std::uint64_t size) const;
    [[nodiscard]] Json description() const;

private:
    Path path_;
    Descriptor file_;
    std::uint64_t size_ = 0;
    std::uint64_t checksum_ = 0;
};

// A capture that is being written, beside the place that it is for. Whatever fails does so with a finding.
class CaptureDraft {
public:
    explicit CaptureDraft(const Path& destination);
    CaptureDraft(const CaptureDraft&) = delete;
    CaptureDraft& operator=(const CaptureDraft&) = delete;

    // It makes nothing.
    static void check_destination(const Path& destination);
    // That of this process's draft.
    static Path folder_for(const Path& destination);

    void require_room(std::uint64_t bytes) const;
    CaptureFile& module() { return module_; }
    CaptureFile& memory() { return memory_; }
    CaptureFile& changes() { return changes_; }

    // Adds the launch and its sources, and gives the folder its name.
    void publish(const CapturedLaunch& launch);

private:
    // It is removed unless it has been published.
    struct Folder {
        explicit Folder(const Path& destination);
        Folder(const Folder&) = delete;
        Folder& operator=(const Folder&) = delete;
        ~Folder() { remove_quietly(path); }

        Path path;
    };

    Path destination_;
    Folder folder_;
    CaptureFile module_;
    CaptureFile memory_;
    CaptureFile changes_;
};

}  // namespace pycudadbg::core
