#include "core/build/object_record.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "core/util/rows.hpp"

namespace pycudadbg::core {
namespace {

constexpr std::string_view record_format = "object record 2";

std::optional<ObjectRecord> load_record(const Path& file) {
    const auto rows = load_rows(file, record_format);
    if (!rows || rows->empty() || rows->front().size() != 9) return std::nullopt;
    const Row& head = rows->front();
    ObjectRecord record{{head[0], head[1]},    head[2], head[3], head[4] == "debug", head[5] == "all headers", head[6],
                        head[7] == "reusable", head[8]};
    for (auto row = rows->begin() + 1; row != rows->end(); ++row) {
        if (row->size() != 3) return std::nullopt;
        record.inputs.push_back({(*row)[0], (*row)[1], (*row)[2]});
    }
    return record;
}

}  // namespace

bool ObjectRecord::has_same_inputs() const {
    return knows_headers && std::ranges::none_of(inputs, &Fingerprint::has_changed);
}

bool ObjectRecord::is_current() const { return !output.stamp.empty() && !output.has_changed() && has_same_inputs(); }

void ObjectRecords::start(const Path& output) const {
    const ObjectRecord record{.output = {output, ""}};
    std::filesystem::remove(place_aside_for(record));
    save(record);
}

void ObjectRecords::save(const ObjectRecord& record) const {
    Rows rows = {{record.output.file, record.output.stamp, record.source, record.command_digest,
                  record.wanted_debug ? "debug" : "left out", record.knows_headers ? "all headers" : "some headers",
                  record.refusal, record.is_reusable ? "reusable" : "", record.header_list}};
    for (const Fingerprint& input : record.inputs) rows.push_back({input.file, input.stamp, input.digest});
    save_rows(file_for(record.output.file), record_format, rows);
}

std::optional<ObjectRecord> ObjectRecords::find(const Path& output) const { return load_record(file_for(output)); }

std::vector<ObjectRecord> ObjectRecords::all() const {
    std::vector<ObjectRecord> records;
    for (const Path& file : list_folder(folder_)) {
        if (auto record = load_record(file)) records.push_back(std::move(*record));
    }
    return records;
}

// A build can write anywhere, and only what lies beside these records is ours.
bool ObjectRecords::owns(const Path& output) const { return is_inside(resolved(output), folder_.parent_path()); }

void ObjectRecords::discard(const ObjectRecord& record) const {
    if (owns(record.output.file)) std::filesystem::remove(record.output.file);
    std::filesystem::remove(place_aside_for(record));
    std::filesystem::remove(file_for(record.output.file));
}

void ObjectRecords::set_aside(const ObjectRecord& record) const {
    if (is_set_aside(record) || !owns(record.output.file)) return;
    if (!record.is_reusable || record.output.stamp.empty() || record.output.has_changed()) return discard(record);
    std::filesystem::create_directories(place_aside_for(record).parent_path());
    std::filesystem::rename(record.output.file, place_aside_for(record));
}

bool ObjectRecords::reuse(ObjectRecord record) const {
    const Path& output = record.output.file;
    std::error_code problem;
    if (is_set_aside(record)) {
        std::filesystem::rename(place_aside_for(record), output, problem);
    } else if (record.output.stamp.empty() || record.output.has_changed()) {
        return false;
    }
    // By the kernel's clock, which is a little behind ours and stamps what is linked from it.
    if (problem || utimensat(AT_FDCWD, output.c_str(), nullptr, 0) != 0) return false;
    record.output.stamp = stamp_of(output);
    save(record);
    return true;
}

}  // namespace pycudadbg::core
