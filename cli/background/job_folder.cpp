#include "cli/background/job_folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "core/process/sockets.hpp"

namespace pycudadbg::cli {
namespace {

constexpr std::chrono::hours time_kept{24};
constexpr const char* record_name = "job.json";
constexpr const char* listed_mark = "listed";

// Clients of MCP pass on few variables, so the usual value of the first is tried too.
core::Path find_jobs_folder() {
    const auto environment = core::Environment::current();
    const auto parents = std::to_array<core::Path>({environment.get("XDG_RUNTIME_DIR"), environment.get("TMPDIR"),
                                                    fmt::format("/run/user/{}", geteuid()), "/tmp"});
    const auto* parent = std::find_if(parents.begin(), parents.end() - 1, [](const core::Path& each) {
        return each.is_absolute() && access(each.c_str(), W_OK | X_OK) == 0;
    });
    core::Path folder = *parent / fmt::format("pycudadbg-jobs-{}", geteuid());
    struct stat status {};
    if ((mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) || lstat(folder.c_str(), &status) != 0)
        throw core::FatalError(core::cannot_write(folder));
    if (S_ISDIR(status.st_mode) && status.st_uid == geteuid() && (status.st_mode & (S_IRWXG | S_IRWXO)) == 0)
        return folder;
    throw core::FatalError(core::error("job.unsafe-folder",
                                       fmt::format("{} is not a folder that only you can enter", folder.string()),
                                       "remove it, or set XDG_RUNTIME_DIR to a folder of your own"));
}

const core::Path& jobs_folder() {
    static const core::Path folder = find_jobs_folder();
    return folder;
}

core::Descriptor open_folder(const core::Path& path) {
    return core::Descriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

// A job that is being made has no listener yet, and must not be taken for dead.
core::Descriptor lock_jobs() {
    core::Descriptor lock = open_folder(jobs_folder());
    TEMP_FAILURE_RETRY(flock(lock.get(), LOCK_EX));
    return lock;
}

// The folder's own path may be too long for a socket.
core::Path socket_in(const core::Descriptor& folder) { return fmt::format("/proc/self/fd/{}/socket", folder.get()); }

std::filesystem::file_time_type time_of(const core::Path& path) {
    std::error_code gone;
    return std::filesystem::last_write_time(path, gone);
}

std::vector<core::Path> entries_by_age() {
    std::vector<std::pair<std::filesystem::file_time_type, core::Path>> dated;
    for (const core::Path& entry : core::list_folder(jobs_folder())) dated.emplace_back(time_of(entry), entry);
    std::ranges::sort(dated);
    std::vector<core::Path> entries(dated.size());
    std::ranges::transform(dated, entries.begin(), [](const auto& entry) { return entry.second; });
    return entries;
}

}  // namespace

JobFolder::JobFolder(std::string name) : name_(std::move(name)), path_(jobs_folder() / name_) {}

std::vector<JobFolder> JobFolder::all() {
    const core::Descriptor lock = lock_jobs();
    const auto long_ago = std::filesystem::file_time_type::clock::now() - time_kept;
    std::vector<JobFolder> jobs;
    for (const core::Path& entry : entries_by_age()) {
        JobFolder job(entry.filename());
        if (time_of(entry) < long_ago && (!core::is_folder(entry) || core::is_folder(entry / listed_mark))) {
            core::remove_quietly(entry);
        } else if (core::is_folder(entry)) {
            jobs.push_back(std::move(job));
        }
    }
    return jobs;
}

core::Descriptor JobFolder::claim(const JobSummary& job, bool replaces_old) const {
    const core::Descriptor lock = lock_jobs();
    if (core::is_folder(path_) && (!replaces_old || connect())) return {};
    remove();
    if (mkdir(path_.c_str(), S_IRWXU) != 0) throw core::FatalError(core::cannot_write(path_));
    core::replace_file(path_ / record_name, {encode(Answer{.job = job})});
    return core::listen_at(socket_in(open_folder(path_)), core::SocketKind::stream);
}

core::Descriptor JobFolder::connect() const try {
    return core::connect_to(socket_in(open_folder(path_)), core::SocketKind::stream);
} catch (const std::system_error& problem) {
    if (problem.code().value() != ECONNREFUSED && problem.code().value() != ENOENT) throw;
    return {};
}

void JobFolder::write(const Answer& record) const try {
    core::replace_file(path_ / record_name, {encode(record)});
} catch (const core::Error&) {
    // A full disk must not end the job.
}

std::optional<Answer> JobFolder::read() const {
    const core::Descriptor lock = lock_jobs();
    const bool lives = static_cast<bool>(connect());  // First, as a job writes its end before it stops listening.
    const auto text = core::read_file(path_ / record_name);
    std::optional<Answer> record;
    try {
        if (text) record = decode_answer(*text);
    } catch (const core::Error&) {
        if (lives) throw;
    }
    if (lives || (record && record->job.state == JobSummary::State::ended)) return record;
    if (core::is_folder(path_)) remove();
    if (record) record->job.state = JobSummary::State::died;
    return record;
}

bool JobFolder::mark_as_listed() const { return mkdir((path_ / listed_mark).c_str(), S_IRWXU) == 0; }

void JobFolder::remove() const {
    core::remove_quietly(path_);
    for (const core::Path& entry : core::list_folder(jobs_folder())) {
        if (entry.native().ends_with('@' + name_)) core::remove_quietly(entry);
    }
}

core::Path whole_answer_file(std::string_view client, std::string_view job) {
    return jobs_folder() / fmt::format("{}@{}", client, job);
}

core::Path latest_whole_answer_file(std::string_view client) {
    auto entries = entries_by_age();
    const std::string start = whole_answer_file(client, "");
    std::erase_if(entries, [&](const core::Path& entry) { return !entry.native().starts_with(start); });
    return entries.empty() ? core::Path() : entries.back();
}

}  // namespace pycudadbg::cli
