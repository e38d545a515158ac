// What a process that was started without our runtime needs in order to get it.
#pragma once

#include <functional>
#include <optional>

#include "core/binary/library.hpp"
#include "core/launch/runtime_link.hpp"

namespace pycudadbg::core {

// A temporary folder in which that process can open our files, whoever's it is and whichever mount namespace it is in.
// Paths are as the process knows them.
class JoiningFolder {
public:
    explicit JoiningFolder(ProcessId pid);
    JoiningFolder(const JoiningFolder&) = delete;
    JoiningFolder& operator=(const JoiningFolder&) = delete;
    ~JoiningFolder() { remove(); }

    // Why there is none, if there is none. The rest is then not to be called.
    [[nodiscard]] const std::string& problem() const { return problem_; }

    [[nodiscard]] Path socket() const { return path_ / "socket"; }
    void listen(EventLoop& loop, std::function<void(RuntimeReport)> on_report);

    // These throw Error if they cannot write. The library is our own file if the process can open that, and else a
    // copy.
    [[nodiscard]] Path runtime_library() const;
    [[nodiscard]] Path add_file(std::string_view name, std::string_view content) const;

    void remove() const noexcept;

private:
    ProcessId pid_;
    Path root_;
    Path path_;
    std::string problem_;
    std::optional<ReportListener> listener_;
};

// The runtime that a process has mapped. Its file may be gone by now, so ours stands in for it.
struct MappedRuntime {
    std::shared_ptr<const ElfFile> file;  // Null if it is from another version of pycudadbg.
    std::uint64_t load_bias = 0;
    Path path;  // As the process knows it. Empty if it is gone.
};

std::optional<MappedRuntime> find_mapped_runtime(ProcessId pid);

// Has its agent ask for news at its next event, and so find that we have left. It needs no debugger.
void wake_joined_agent(ProcessId pid);

}  // namespace pycudadbg::core
