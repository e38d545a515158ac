#include "core/replay/capture_folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr int capture_format = 1;
constexpr std::size_t largest_manifest = 64U << 20U;
constexpr const char* manifest_name = "capture.json";
constexpr const char* module_name = "module.bin";
constexpr const char* memory_name = "memory.bin";
constexpr const char* changes_name = "changes.bin";
constexpr const char* copies_name = "sources";

std::uint64_t add_to_checksum(std::uint64_t checksum, std::string_view bytes) {
    return crc32_z(checksum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

// With the keys sorted, so that it outlives an editor's or a tool's way of laying JSON out.
std::uint64_t checksum_of(const Json& content) {
    return add_to_checksum(0, nlohmann::json::parse(json_text(content)).dump());
}

// With another suffix, so that no build or search of the project takes it for a source.
Path copy_in(const Path& folder, std::size_t index, const Path& source) {
    return folder / copies_name / fmt::format("{}-{}.txt", index + 1, source.filename().string());
}

FatalError destination_taken(const Path& destination) {
    return FatalError(error("capture.exists", fmt::format("{} is already there", destination.string()),
                            "remove it, or name another folder with --out"));
}

FatalError damaged_capture(const Path& file, std::string_view how) {
    return FatalError(error("capture.unreadable", fmt::format("{} {}", file.string(), how),
                            "copy the whole folder again, or capture the launch again"));
}

Json read_manifest(const Path& folder) {
    const Path file = folder / manifest_name;
    if (!is_file(file))
        throw FatalError(error("capture.none",
                               fmt::format("{} holds no {} that you may read", folder.string(), manifest_name),
                               "name the folder that `capture` printed, as the user who ran it"));
    const auto text = read_file(file, largest_manifest);
    if (!text) throw damaged_capture(file, "is closed to you, or over 64 MiB");
    Json manifest = parse_shallow(*text);
    if (const int format = manifest.at("format"); format != capture_format)
        throw FatalError(error(
            "capture.unreadable",
            fmt::format("{} has format {}, and this release reads format {}", file.string(), format, capture_format),
            "upgrade pycudadbg"));
    const Json written = manifest.at("crc32");
    manifest.erase("crc32");
    if (written != checksum_of(manifest)) throw damaged_capture(file, "has been changed since it was written");
    return manifest;
}

void check_size(const Path& file, std::uint64_t size) {
    if (!is_file(file)) throw damaged_capture(file, "is missing");
    if (const std::uint64_t found = std::filesystem::file_size(file); found != size)
        throw damaged_capture(file, fmt::format("has {} bytes, not {}", with_commas(found), with_commas(size)));
}

void check_content(const Path& file, std::uint64_t written_checksum) {
    const Descriptor descriptor(open(file.c_str(), O_RDONLY | O_CLOEXEC));
    if (!descriptor) throw damaged_capture(file, fmt::format("cannot be read: {}", std::strerror(errno)));
    std::uint64_t checksum = 0;
    std::string chunk;
    for (std::uint64_t at = 0; !(chunk = read_range(descriptor, at, capture_chunk_size)).empty(); at += chunk.size())
        checksum = add_to_checksum(checksum, chunk);
    if (checksum != written_checksum) throw damaged_capture(file, "has been changed since it was written");
}

}  // namespace

Path SavedCapture::module_file() const { return folder / module_name; }
Path SavedCapture::memory_file() const { return folder / memory_name; }
Path SavedCapture::changes_file() const { return folder / changes_name; }

Path SavedCapture::copy_of(const Path& source) const {
    const auto found = std::ranges::find(launch.sources, source);
    return found == launch.sources.end() ? Path() : copy_in(folder, found - launch.sources.begin(), source);
}

CapturePointer read_capture(const Path& folder) try {
    const Json manifest = read_manifest(folder);
    auto capture = std::make_shared<SavedCapture>(SavedCapture{folder, launch_from(manifest.at("launch"))});
    const Json& files = manifest.at("files");
    check_size(capture->module_file(), files.at(module_name).at("size"));
    check_size(capture->memory_file(), capture->launch.bytes_saved());
    check_size(capture->changes_file(), capture->launch.bytes_changed());
    for (const char* name : {module_name, changes_name, memory_name})
        check_content(folder / name, files.at(name).at("crc32"));
    return capture;
} catch (const Json::parse_error& problem) {
    throw damaged_capture(folder / manifest_name, fmt::format("is cut off or damaged at byte {}", problem.byte));
} catch (const Json::exception& problem) {
    throw damaged_capture(folder / manifest_name, fmt::format("does not describe a launch ({})", problem.what()));
}

CaptureFile::CaptureFile(Path path)
    : path_(std::move(path)), file_(open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) {
    if (!file_) throw FatalError(cannot_write(path_));
}

void CaptureFile::append(std::string_view bytes) {
    checksum_ = add_to_checksum(checksum_, bytes);
    size_ += bytes.size();
    const auto end = static_cast<off_t>(size_);
    const bool is_written = bytes.find_first_not_of('\0') == std::string_view::npos
                                ? ftruncate(file_.get(), end) == 0 && lseek(file_.get(), end, SEEK_SET) == end
                                : write_all(file_.get(), bytes);
    if (!is_written) throw FatalError(cannot_write(path_));
}

std::string CaptureFile::read(std::uint64_t offset, std::uint64_t size) const {
    return read_range(file_, offset, size);
}

Json CaptureFile::description() const { return {{"size", size_}, {"crc32", checksum_}}; }

CaptureDraft::Folder::Folder(const Path& destination) : path(folder_for(destination)) {
    std::error_code ignored;
    std::filesystem::create_directories(path.parent_path(), ignored);
    if (mkdir(path.c_str(), 0700) != 0) throw FatalError(cannot_write(path));
}

CaptureDraft::CaptureDraft(const Path& destination)
    : destination_(destination),
      folder_(destination),
      module_(folder_.path / module_name),
      memory_(folder_.path / memory_name),
      changes_(folder_.path / changes_name) {}

void CaptureDraft::check_destination(const Path& destination) {
    if (std::error_code ignored; exists(symlink_status(destination, ignored))) throw destination_taken(destination);
    if (!can_create_in(destination)) throw FatalError(cannot_write(destination));
}

Path CaptureDraft::folder_for(const Path& destination) {
    return destination.parent_path() / fmt::format(".pycudadbg-capture-{}", getpid());
}

void CaptureDraft::require_room(std::uint64_t bytes) const {
    constexpr std::uint64_t left_for_program = 16U << 20U;
    std::error_code unknown;
    const std::uint64_t room = std::filesystem::space(folder_.path, unknown).available;
    if (unknown || room >= bytes + left_for_program) return;
    throw FatalError(
        error("capture.no-room",
              fmt::format("the capture needs {} more, and {} has {} free", describe_size(bytes + left_for_program),
                          destination_.parent_path().string(), describe_size(room)),
              "make room, or name a folder on another disk with --out"));
}

void CaptureDraft::publish(const CapturedLaunch& launch) {
    if (mkdir((folder_.path / copies_name).c_str(), 0700) != 0) throw FatalError(cannot_write(folder_.path));
    for (std::size_t index = 0; const Path& source : launch.sources)
        CaptureFile(copy_in(folder_.path, index++, source)).append(read_file(source).value_or(""));
    Json manifest = {{"format", capture_format},
                     {"files",
                      {{module_name, module_.description()},
                       {memory_name, memory_.description()},
                       {changes_name, changes_.description()}}},
                     {"launch", launch_json(launch)}};
    manifest["crc32"] = checksum_of(manifest);
    const std::string text = json_line(manifest);
    if (text.size() > largest_manifest)
        throw FatalError(error("capture.refused",
                               fmt::format("the launch was not captured: it reaches {} buffers, which is too many",
                                           with_commas(launch.buffers.size())),
                               "debug it in the program, with `pycudadbg run`"));
    CaptureFile(folder_.path / manifest_name).append(text);

    // Only one can make the folder, and a rename then replaces it while it is empty. NFS has no rename that refuses.
    if (mkdir(destination_.c_str(), 0700) != 0)
        throw errno == EEXIST ? destination_taken(destination_) : FatalError(cannot_write(destination_));
    if (rename(folder_.path.c_str(), destination_.c_str()) != 0) throw FatalError(cannot_write(destination_));
}

}  // namespace pycudadbg::core
