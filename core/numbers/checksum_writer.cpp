#include "core/numbers/checksum_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/numbers/summaries.hpp"
#include "core/stack/stack_json.hpp"
#include "core/util/users_files.hpp"

namespace pycudadbg::core {
namespace {

// The dimensions that were scanned, outermost first. Checksums can be compared only if this is the same.
std::vector<int> memory_order_of(const TensorType& type) {
    std::vector<int> order(type.sizes.size());
    std::iota(order.begin(), order.end(), 0);
    std::erase_if(order, [&](int at) { return type.sizes[at] == 1 || type.strides[at] == 0; });
    std::ranges::stable_sort(order, std::greater{}, [&](int at) { return type.strides[at]; });
    return order;
}

void append_real(double value, std::string& line) {
    line += std::isfinite(value) ? fmt::format(",{}", value) : ",null";
}

}  // namespace

ChecksumWriter::ChecksumWriter(const Path& path) : file_(open_users_output(path)) {
    file_.write(json_line({{"type", "checksums"}, {"format", checksums_format}}));
}

template <class Key>
std::uint64_t ChecksumWriter::declared(std::map<Key, std::uint64_t>& known, const Key& key, const auto& describe) {
    constexpr std::size_t most_known = 20'000;
    if (known.size() > most_known) known.clear();
    const auto [entry, is_new] = known.try_emplace(key, entries_);
    if (is_new) {
        Json record = describe();
        record["id"] = entries_++;
        unwritten_ += json_line(record);
    }
    return entry->second;
}

void ChecksumWriter::add(const CheckedOperation& operation, const Lane& lane, const OperationReader& reader) {
    const std::uint64_t thread = declared(lanes_, lane, [&] {
        Json record = {{"type", "thread"}, {"process", lane.process}, {"thread", lane.thread}};
        if (lane.rank) record["rank"] = *lane.rank;
        return record;
    });
    const std::uint64_t site = declared(sites_, {operation.site, operation.replay_stack}, [&] {
        const OperationPlace place = place_of(operation, reader);
        Json record = {
            {"type", "site"}, {"operation", place.name}, {"is_kernel", place.is_kernel}, {"module", place.module}};
        if (place.graph) record["replayed"] = frames_json(*place.graph->replayed);
        return with_frames(std::move(record), place.stack);
    });
    std::string line =
        fmt::format(R"([{},{},{},{},"{:x}")", thread, site, operation.number, operation.replay, operation.numbers);
    for (const auto role : {CheckedTensor::Role::input, CheckedTensor::Role::leftovers, CheckedTensor::Role::output})
        append_tensors(operation, role, line);
    unwritten_ += line + "]\n";
    ++operations_;
}

void ChecksumWriter::append_tensors(const CheckedOperation& operation, CheckedTensor::Role role, std::string& line) {
    line += ",[";
    for (const char* comma = ""; const CheckedTensor& tensor : operation.tensors) {
        if (tensor.role != role || !tensor.tally) continue;
        const std::uint64_t type = declared(types_, tensor.type, [&] {
            return Json{{"type", "tensor"},
                        {"dtype", tensor.type->element.name},
                        {"shape", tensor.type->sizes},
                        {"device", tensor.type->device},
                        {"order", memory_order_of(*tensor.type)}};
        });
        const scan::Tally& tally = *tensor.tally;
        line += fmt::format(R"({}[{},{},"{:x}")", std::exchange(comma, ","), tensor.argument, type, tally.checksum);
        if (tensor.is_output()) {
            line += fmt::format(",{},{}", tally.nans.count, tally.infinities.count);
            append_real(scan::value_of_key(~tally.least_flipped), line);
            append_real(scan::value_of_key(tally.greatest), line);
            append_real(std::sqrt(tally.squares), line);
            for (const double sum : tally.sketch) append_real(sum / scan::usual_weight, line);
        }
        line += ']';
    }
    line += ']';
}

void ChecksumWriter::flush() {
    if (!unwritten_.empty()) file_.write(unwritten_);
    unwritten_.clear();
}

std::optional<Finding> ChecksumWriter::close() {
    unwritten_ += json_line({{"type", "end"}});
    flush();
    return file_.failure();
}

}  // namespace pycudadbg::core
