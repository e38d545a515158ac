#include "core/numbers/checksum_reader.hpp"

#include <fmt/core.h>

#include <cstring>
#include <fstream>
#include <limits>

#include "core/stack/stack_json.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr const char* record_again =
    "give a file that `pycudadbg trace --checksums FILE` has written, as it was written";

// The library would cast any other number.
std::uint64_t whole_number(const Json& value) { return value.get_ref<const Json::number_unsigned_t&>(); }

std::uint64_t hash_in(const Json& value) {
    const auto hash = parse_number<std::uint64_t>(value.get_ref<const std::string&>(), 16);
    if (!hash) throw std::out_of_range("not a hash");
    return *hash;
}

double real_or_unknown(const Json& value) {
    return value.is_null() ? std::numeric_limits<double>::quiet_NaN() : value.get<double>();
}

}  // namespace

OperationPlace RecordedOperation::place() const {
    OperationPlace own = *site;
    own.number = number;
    if (own.graph) own.graph->first_replay = own.graph->last_replay = replay;
    return own;
}

ChecksumReader::ChecksumReader(std::unique_ptr<std::istream> stream, Path name)
    : stream_(std::move(stream)), name_(std::move(name)) {
    const Json header = Json::parse(without_byte_order_mark(next_line().value_or("")), nullptr, false);
    if (!header.contains("type") || header["type"] != "checksums" || !header.contains("format") ||
        !header["format"].is_number_unsigned())
        throw unreadable("it does not start as a checksum file does", record_again);
    if (const std::uint64_t format = header["format"]; format > checksums_format)
        throw unreadable(fmt::format("it has format {}, and this release reads up to {}", format, checksums_format),
                         "upgrade pycudadbg");
}

ChecksumReader ChecksumReader::open(const Path& file) {
    auto stream = std::make_unique<std::ifstream>(file, std::ios::binary);
    if (*stream && !is_folder(file)) return {std::move(stream), file};
    throw FatalError(error("checksums.unreadable",
                           fmt::format("cannot read {}: {}", file.string(), std::strerror(*stream ? EISDIR : errno)),
                           record_again));
}

FatalError ChecksumReader::unreadable(std::string_view why, std::string remedy) const {
    return FatalError(
        error("checksums.unreadable", fmt::format("cannot read {}: {}", name_.string(), why), std::move(remedy)));
}

// Blank ones are passed over.
std::optional<std::string_view> ChecksumReader::next_line() {
    while (stream_->getline(buffer_->data(), std::ssize(*buffer_))) {
        ++lines_;
        const std::string_view line =
            trim({buffer_->data(), static_cast<std::size_t>(stream_->gcount() - (stream_->eof() ? 0 : 1))});
        if (!line.empty()) return line;
    }
    if (!stream_->eof())
        throw unreadable(fmt::format("line {} is over 16 MiB, or could not be read", lines_ + 1), record_again);
    return std::nullopt;
}

std::optional<RecordedOperation> ChecksumReader::next() {
    while (const auto line = is_cut_off_ ? std::nullopt : next_line()) {
        try {
            if (has_ended_) throw std::out_of_range("past the end");
            if (line->starts_with('[')) return operation_in(Json::parse(*line));
            declare(parse_shallow(*line));
            continue;
        } catch (const Json::exception&) {
        } catch (const std::out_of_range&) {
        }
        const std::uint64_t damaged = lines_;
        if (has_ended_ || next_line())
            throw unreadable(fmt::format("line {} is damaged", damaged), "copy it again, or record it again");
    }
    is_cut_off_ = !has_ended_;
    return std::nullopt;
}

void ChecksumReader::declare(const Json& entry) {
    const std::string type = entry.at("type");
    has_ended_ = type == "end";
    if (has_ended_) return;
    const std::uint64_t id = whole_number(entry.at("id"));
    if (type == "thread") {
        lanes_[id] = {entry.contains("rank") ? std::optional(entry["rank"].get<int>()) : std::nullopt,
                      entry.at("process"), entry.at("thread")};
    } else if (type == "tensor") {
        types_[id] = std::make_shared<RecordedType>(
            RecordedType{{0, entry.at("dtype"), entry.at("shape"), entry.at("device")}, entry.at("order")});
    } else if (type == "site") {
        OperationPlace place{entry.at("operation"), entry.at("is_kernel"), stack_from(entry), entry.at("module")};
        if (entry.contains("replayed")) place.graph = {.replayed = stack_from_frames(entry["replayed"])};
        const Frame frame = users_frame(place.stack);
        const std::uint64_t line =
            std::hash<std::string>{}(fmt::format("{} {}:{}", place.name, frame.file.filename().native(), frame.line));
        sites_[id] = {std::make_shared<OperationPlace>(std::move(place)), line};
    }
}

RecordedOperation ChecksumReader::operation_in(const Json& fields) {
    const Site& site = sites_.at(whole_number(fields.at(1)));
    RecordedOperation operation{.lane = lanes_.at(whole_number(fields.at(0))),
                                .position = operations_ + 1,
                                .site = site.place,
                                .number = whole_number(fields.at(2)),
                                .replay = static_cast<std::uint32_t>(whole_number(fields.at(3))),
                                .numbers = hash_in(fields.at(4)),
                                .line = site.line,
                                .inputs = tensors_in(fields.at(5), false),
                                .leftovers = tensors_in(fields.at(6), false),
                                .outputs = tensors_in(fields.at(7), true)};
    operation.signature = std::hash<std::string>{}(operation.site->name);
    for (const RecordedTensor& output : operation.outputs) {
        operation.signature = scan::mix(operation.signature, output.type->summary.shape.size());
        for (const std::int64_t size : output.type->summary.shape)
            operation.signature = scan::mix(operation.signature, size);
    }
    ++operations_;
    return operation;
}

std::vector<RecordedTensor> ChecksumReader::tensors_in(const Json& list, bool are_outputs) const {
    std::vector<RecordedTensor> tensors;
    tensors.reserve(list.size());
    for (const Json& fields : list.get_ref<const Json::array_t&>()) {
        RecordedTensor& tensor =
            tensors.emplace_back(RecordedTensor{static_cast<std::uint16_t>(whole_number(fields.at(0))),
                                                types_.at(whole_number(fields.at(1))), hash_in(fields.at(2))});
        if (!are_outputs) continue;
        std::size_t at = 3;
        for (std::uint64_t* count : {&tensor.nans, &tensor.infinities}) *count = whole_number(fields.at(at++));
        for (double* real : {&tensor.least, &tensor.greatest, &tensor.norm}) *real = real_or_unknown(fields.at(at++));
        for (double& sum : tensor.sketch) sum = real_or_unknown(fields.at(at++));
    }
    return tensors;
}

}  // namespace pycudadbg::core
