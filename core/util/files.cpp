#include "core/util/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/util/at_exit.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {

namespace fs = std::filesystem;

Finding cannot_write(const Path& path) {
    return error("output.cannot-write", fmt::format("cannot write {}: {}", path.string(), std::strerror(errno)),
                 "check that its folder exists, is yours to write to, and has room");
}

Finding cannot_write(const fs::filesystem_error& problem) {
    errno = problem.code().value();
    return cannot_write(problem.path2().empty() ? problem.path1() : problem.path2());
}

Descriptor::~Descriptor() {
    if (descriptor_ >= 0) close(descriptor_);
}

Pipe::Pipe() {
    std::array<int, 2> ends{};
    checked(pipe2(ends.data(), O_CLOEXEC), "pipe");
    reader = Descriptor(ends[0]);
    writer = Descriptor(ends[1]);
}

Descriptor take_over(int stream) {
    Descriptor ours(checked(fcntl(stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "dup"));
    const Descriptor nothing(checked(open("/dev/null", O_RDWR | O_CLOEXEC), "/dev/null"));
    dup2(nothing.get(), stream);
    return ours;
}

int checked(int result, const char* operation) {
    if (result < 0) throw std::system_error(errno, std::generic_category(), operation);
    return result;
}

Descriptor create_output_file(const Path& path) {
    Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    if (!file) throw FatalError(cannot_write(path));
    return file;
}

void OutputFile::write(std::string_view bytes) {
    // A reader that has had enough, such as `head`, is no failure.
    if (!failure_ && !write_all(descriptor_.get(), bytes) && errno != EPIPE) failure_ = cannot_write(name_);
}

void write_file(const Path& path, std::initializer_list<std::string_view> parts) {
    const Descriptor file = create_output_file(path);
    for (const auto part : parts) {
        if (!write_all(file.get(), part)) throw FatalError(cannot_write(path));
    }
}

void replace_with(const Path& path, const std::function<bool(const Path& draft)>& make) {
    const Path draft = fmt::format("{}.{}.draft", path.string(), getpid());
    const AtExit clean_up([&] { unlink(draft.c_str()); });
    if (!make(draft) || rename(draft.c_str(), path.c_str()) != 0) throw FatalError(cannot_write(path));
}

void replace_file(const Path& path, std::initializer_list<std::string_view> parts) {
    replace_with(path, [&](const Path& draft) {
        write_file(draft, parts);
        return true;
    });
}

void remove_quietly(const Path& folder) noexcept {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
}

void replace_link(const Path& link, const Path& target) {
    if (link_target(link) == target) return;
    replace_with(link, [&](const Path& draft) { return symlink(target.c_str(), draft.c_str()) == 0; });
}

bool write_all(int descriptor, std::string_view bytes) {
    while (!bytes.empty()) {
        const auto count = TEMP_FAILURE_RETRY(write(descriptor, bytes.data(), bytes.size()));
        if (count >= 0) {
            bytes.remove_prefix(static_cast<std::size_t>(count));
        } else if (errno == EAGAIN) {
            // The program shares our streams, and may have made them non-blocking.
            pollfd writable{.fd = descriptor, .events = POLLOUT, .revents = 0};
            poll(&writable, 1, -1);
        } else {
            return false;
        }
    }
    return true;
}

std::optional<std::string> read_some(int descriptor) {
    std::array<char, 65536> buffer;  // NOLINT(*-member-init): filled by read()
    const auto count = TEMP_FAILURE_RETRY(read(descriptor, buffer.data(), buffer.size()));
    if (count > 0) return std::string(buffer.data(), static_cast<std::size_t>(count));
    if (count < 0 && errno == EAGAIN) return std::string();
    return std::nullopt;
}

std::string read_range(const Descriptor& file, std::uint64_t offset, std::uint64_t size) {
    constexpr std::uint64_t most = 1U << 30U;
    const auto end = static_cast<std::uint64_t>(std::max<off_t>(lseek(file.get(), 0, SEEK_END), 0));
    std::string bytes(std::min({size, most, end - std::min(offset, end)}), '\0');
    bytes.resize(std::max<ssize_t>(pread(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)), 0));
    return bytes;
}

std::optional<std::string> read_file(const Path& path, std::size_t limit) {
    if (!is_file(path)) return std::nullopt;
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) return std::nullopt;
    std::string content;
    while (const auto chunk = read_some(file.get())) {
        content += *chunk;
        if (content.size() > limit) return std::nullopt;
    }
    return content;
}

std::optional<std::vector<std::string>> read_source_lines(const Path& path) {
    const auto content = read_file(path);
    return content ? std::optional(source_lines_in(*content)) : std::nullopt;
}

std::vector<std::string> source_lines_in(std::string_view text) {
    std::vector<std::string> lines;
    for (std::string_view rest = without_byte_order_mark(text); !rest.empty();) {
        const auto end = std::min(rest.find_first_of("\r\n"), rest.size());
        lines.emplace_back(rest.substr(0, end));
        rest.remove_prefix(end);
        rest.remove_prefix(std::min<std::size_t>(rest.starts_with("\r\n") ? 2 : 1, rest.size()));
    }
    return lines;
}

bool is_file(const Path& path) {
    std::error_code ignored;
    return fs::is_regular_file(path, ignored);
}

bool can_create_in(const Path& folder) {
    Path existing = folder;
    for (std::error_code ignored; existing.has_relative_path() && !exists(existing, ignored);)
        existing = existing.parent_path();
    return access((existing / ".").c_str(), W_OK) == 0;
}

bool is_folder(const Path& path) {
    std::error_code ignored;
    return fs::is_directory(path, ignored);
}

bool is_compiled_source(const Path& file) {
    static constexpr auto extensions =
        std::to_array<std::string_view>({".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".S", ".cu", ".cuh", ".h", ".hh",
                                         ".hpp", ".hxx", ".inl", ".ipp", ".tpp", ".tcc"});
    return std::ranges::count(extensions, file.extension().native()) > 0;
}

bool is_cython_source(const Path& file) {
    return file.extension() == ".pyx" || file.extension() == ".pxd" || file.extension() == ".pxi";
}

bool is_cuda_source(const Path& file) { return file.extension() == ".cu" || file.extension() == ".cuh"; }

bool is_shared_library_name(const Path& file) {
    return file.extension() == ".so" || contains(file.filename().native(), ".so.");
}

bool is_extension_name(const Path& file) {
    const std::string name = file.filename();
    return name.ends_with(".abi3.so") || (contains(name, ".cpython-") && name.ends_with(".so"));
}

Path link_target(const Path& link) {
    std::error_code ignored;
    return fs::read_symlink(link, ignored);
}

Path resolved(const Path& path) {
    std::error_code problem;
    const Path absolute = fs::absolute(path, problem);
    const Path real = fs::weakly_canonical(absolute, problem);
    return problem ? absolute.lexically_normal() : real;
}

bool is_inside(const Path& path, const Path& folder) {
    const std::string& prefix = folder.native();
    return !prefix.empty() && path.native().starts_with(prefix.ends_with('/') ? prefix : prefix + '/');
}

Path relative_if_inside(const Path& path, const Path& folder) {
    return is_inside(path, folder) ? path.lexically_relative(folder) : path;
}

bool has_tail(const Path& path, const Path& tail) {
    if (path.filename() != tail.filename()) return false;
    if (tail.is_absolute()) return resolved(path) == resolved(tail);
    return path == tail || path.native().ends_with('/' + tail.native());
}

std::vector<Path> list_folder(const Path& folder) {
    std::vector<Path> entries;
    std::error_code problem;
    for (fs::directory_iterator at(folder, problem), end; !problem && at != end; at.increment(problem)) {
        entries.push_back(at->path());
    }
    std::ranges::sort(entries);
    return entries;
}

void for_each_file_under(const Path& folder, const std::function<void(const Path&)>& visit) {
    std::size_t budget = 200'000;
    std::error_code problem;
    fs::recursive_directory_iterator at(folder, fs::directory_options::skip_permission_denied, problem);
    for (; !problem && at != fs::end(at) && budget-- > 0; at.increment(problem)) {
        const std::string name = at->path().filename();
        std::error_code ignored;
        if (name.starts_with('.') || name == "site-packages" || name == "node_modules") {
            at.disable_recursion_pending();
        } else if (at->is_regular_file(ignored)) {
            visit(at->path());
        }
    }
}

}  // namespace pycudadbg::core
