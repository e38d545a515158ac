#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/util/finding.hpp"

namespace pycudadbg::core {

using Path = std::filesystem::path;

// Owns a file descriptor.
class Descriptor {
public:
    Descriptor() = default;
    explicit Descriptor(int descriptor) : descriptor_(descriptor) {}
    Descriptor(Descriptor&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(descriptor_, other.descriptor_);
        return *this;
    }
    ~Descriptor();

    [[nodiscard]] int get() const { return descriptor_; }
    explicit operator bool() const { return descriptor_ >= 0; }

private:
    int descriptor_ = -1;
};

struct Pipe {
    Pipe();
    Descriptor reader;
    Descriptor writer;
};

// Moves a standard stream to another number, and leaves /dev/null in its place.
Descriptor take_over(int stream);

// Throws std::system_error with errno if `result` is negative.
int checked(int result, const char* operation);

// For errno, as it stands.
Finding cannot_write(const Path& path);
Finding cannot_write(const std::filesystem::filesystem_error& problem);

// Creates or empties a file, or fails with a finding.
Descriptor create_output_file(const Path& path);

// A file that is written as a job goes on. A full disk must not end the job, so the failure is kept for later.
class OutputFile {
public:
    OutputFile(Descriptor descriptor, Path name) : descriptor_(std::move(descriptor)), name_(std::move(name)) {}

    void write(std::string_view bytes);
    [[nodiscard]] const std::optional<Finding>& failure() const { return failure_; }

private:
    Descriptor descriptor_;
    Path name_;
    std::optional<Finding> failure_;
};

// Writes the parts one after another, or fails with a finding.
void write_file(const Path& path, std::initializer_list<std::string_view> parts);

// `make` writes what is then given the name `path`, in one step. It returns false with errno set if it cannot.
void replace_with(const Path& path, const std::function<bool(const Path& draft)>& make);

// As write_file, but in one step: a reader, or a failure, finds either the old content or the new.
void replace_file(const Path& path, std::initializer_list<std::string_view> parts);

// Removes as much of a folder as it can, if there is one. Links in it are not followed.
void remove_quietly(const Path& folder) noexcept;

// Makes or changes a symbolic link in one step.
void replace_link(const Path& link, const Path& target);

// False if the other side is gone or the disk is full.
bool write_all(int descriptor, std::string_view bytes);

// What one read gives. Nothing at the end of the file; empty if it would block.
std::optional<std::string> read_some(int descriptor);

// As much of it as there is, up to 1 GiB.
std::string read_range(const Descriptor& file, std::uint64_t offset, std::uint64_t size);

// Nothing if the file cannot be read or is over the limit.
std::optional<std::string> read_file(const Path& path, std::size_t limit = 64U << 20U);

// A source file's lines as a compiler counts them, with any kind of line end and no byte order mark.
std::optional<std::vector<std::string>> read_source_lines(const Path& path);
std::vector<std::string> source_lines_in(std::string_view text);

// For source that is in no file.
using SourceLines = std::shared_ptr<const std::vector<std::string>>;

bool is_file(const Path& path);
bool is_folder(const Path& path);
// Whether a file could be made in this folder, once that has been made. If not, errno says why.
bool can_create_in(const Path& folder);

// By their names: a C, C++, CUDA or .S source or header; a CUDA one; a Cython one; a libx.so or libx.so.1; a Python
// extension with its ABI tag.
bool is_compiled_source(const Path& file);
bool is_cuda_source(const Path& file);
bool is_cython_source(const Path& file);
bool is_shared_library_name(const Path& file);
bool is_extension_name(const Path& file);

// Empty if it is not a link that we may read.
Path link_target(const Path& link);

// Absolute, with links resolved as far as the path exists.
Path resolved(const Path& path);

bool is_inside(const Path& path, const Path& folder);
Path relative_if_inside(const Path& path, const Path& folder);

// True if `tail` is the last few components of `path`, or an absolute name of the same file.
bool has_tail(const Path& path, const Path& tail);

// Empty if the folder cannot be read.
std::vector<Path> list_folder(const Path& folder);

// Visits at most 200,000 entries, and skips hidden folders and installed packages.
void for_each_file_under(const Path& folder, const std::function<void(const Path&)>& visit);

}  // namespace pycudadbg::core
