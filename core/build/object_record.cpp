#include "core/build/object_record.hpp"

#include <algorithm>

#include "core/build/rows.hpp"

namespace pycudadbg::core {
namespace {

constexpr std::string_view record_format = "object record 1";

std::optional<ObjectRecord> load_record(const Path& file) {
    const auto rows = load_rows(file, record_format);
    if (!rows || rows->empty() || rows->front().size() != 7) return std::nullopt;
    const Row& head = rows->front();
    ObjectRecord record{{head[0], head[1]}, head[2], head[3], head[4] == "debug", head[5] == "all headers", head[6]};
    for (auto row = rows->begin() + 1; row != rows->end(); ++row) {
        if (row->size() != 3) return std::nullopt;
        record.inputs.push_back({(*row)[0], (*row)[1], (*row)[2]});
    }
    return record;
}

}  // namespace

bool ObjectRecord::is_current() const {
    return knows_headers && !output.stamp.empty() && !output.has_changed() &&
           std::ranges::none_of(inputs, &Fingerprint::has_changed);
}

void ObjectRecords::save(const ObjectRecord& record) const {
    Rows rows = {{record.output.file, record.output.stamp, record.source, record.command_digest,
                  record.wanted_debug ? "debug" : "left out", record.knows_headers ? "all headers" : "some headers",
                  record.refusal}};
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

void ObjectRecords::discard(const ObjectRecord& record) const {
    // A build can write anywhere, and only what lies beside these records is ours.
    if (is_inside(resolved(record.output.file), folder_.parent_path())) std::filesystem::remove(record.output.file);
    std::filesystem::remove(file_for(record.output.file));
}

}  // namespace pycudadbg::core
