#include "core/util/users_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <random>

#include "core/util/at_exit.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

using FileStatus = struct stat;

std::optional<FileStatus> status_of(const Path& path) {
    FileStatus status{};
    return stat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

// "   0.012 > 3-gdb-version", as ExchangeLog writes.
bool is_debugger_log(std::string_view start) {
    static constexpr auto signs = std::to_array<std::string_view>(
        {" # pycudadbg ", " attaches to process ", " < (gdb)", " < =thread-group-added", "-gdb-"});
    const auto [time, rest] = split_word(start);
    const bool is_time = time.size() >= 5 && time[time.size() - 4] == '.' &&
                         time.find_first_not_of("0123456789.") == std::string_view::npos;
    return is_time && rest.find_first_of("<>#") == 0 && contains_any(start, signs);
}

bool is_our_output(std::string_view start) {
    static constexpr auto first_records = std::to_array<std::string_view>({
        R"({"type":"start","schema":)",              // JsonOutput
        R"({"type":"checksums","format":)",          // ChecksumWriter
        R"([{"ph":"M","pid":0,"name":"pycudadbg")",  // Timeline
    });
    return starts_with_any(start, first_records) || is_debugger_log(start);
}

void require_content(const Path& path, const std::function<bool(std::string_view start)>& is_expected,
                     std::string_view kind) {
    constexpr std::uint64_t telling_size = 4096;
    const auto status = status_of(path);
    if (!status || !S_ISREG(status->st_mode) || status->st_size == 0) return;
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) throw FatalError(cannot_write(path));
    // Another rank may have emptied it just now.
    if (const std::string start = read_range(file, 0, telling_size); start.empty() || is_expected(start)) return;
    throw FatalError(error("output.not-ours", fmt::format("{} is not {}, so it was left as it is", path.string(), kind),
                           "name another file to write to, or delete this one first"));
}

// /dev/stdout may lead to a batch job's own log, which must be added to.
Descriptor standard_stream_at(const Path& path) {
    const auto named = is_inside(path, "/dev") || is_inside(path, "/proc") ? status_of(path) : std::nullopt;
    if (!named || !S_ISREG(named->st_mode)) return {};
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
        if (FileStatus ours{};
            fstat(stream, &ours) == 0 && ours.st_dev == named->st_dev && ours.st_ino == named->st_ino)
            return Descriptor(fcntl(stream, F_DUPFD_CLOEXEC, 0));
    }
    return {};
}

// The last link may lead to nothing yet.
Path behind_links(Path path) {
    constexpr int most_links = 40;  // As in Linux.
    for (int followed = 0; followed < most_links; ++followed) {
        const Path target = link_target(path);
        if (target.empty()) return path;
        path = path.parent_path() / target;
    }
    errno = ELOOP;
    throw FatalError(cannot_write(path));
}

void send_to_device(const Path& path, const std::function<bool(const Descriptor&)>& fill) {
    const Descriptor device(open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));  // A pipe may have no reader.
    if (!device) throw FatalError(cannot_write(path));
    const Descriptor draft(memfd_create("draft", MFD_CLOEXEC));
    if (!draft || !fill(draft) || lseek(draft.get(), 0, SEEK_SET) != 0) throw FatalError(cannot_write(path));
    while (const auto bytes = read_some(draft.get())) {
        if (!write_all(device.get(), *bytes)) throw FatalError(cannot_write(path));
    }
}

}  // namespace

OutputFile open_users_output(const Path& path) {
    if (Descriptor stream = standard_stream_at(path)) return {std::move(stream), path};
    require_content(path, is_our_output, "an output of pycudadbg's");
    return {create_output_file(path), path};
}

void require_replaceable(const Path& path, std::string_view magic, std::string_view kind) {
    require_content(
        path, [&](std::string_view start) { return start.starts_with(magic); }, kind);
}

void replace_users_file(const Path& path, const std::function<bool(const Descriptor&)>& fill) {
    const auto old = status_of(path);
    if (old && !S_ISREG(old->st_mode)) return send_to_device(path, fill);
    if (old && access(path.c_str(), W_OK) != 0) throw FatalError(cannot_write(path));

    const Path file = behind_links(path);
    const Path draft = file.parent_path() / fmt::format(".pycudadbg-{:08x}.draft", std::random_device()());
    const Descriptor copy(open(draft.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, old ? 0600 : 0666));
    if (!copy) throw FatalError(cannot_write(path));
    const AtExit clean_up([&] { unlink(draft.c_str()); });
    if (old && fchown(copy.get(), old->st_uid, old->st_gid) != 0) {
        throw FatalError(error("output.cannot-write",
                               fmt::format("cannot replace {} and keep its owner and group", path.string()),
                               "run this as its owner, or make the file yours"));
    }
    if (!fill(copy) || fsync(copy.get()) != 0 || (old && fchmod(copy.get(), old->st_mode) != 0) ||
        rename(draft.c_str(), file.c_str()) != 0)
        throw FatalError(cannot_write(path));
}

}  // namespace pycudadbg::core
