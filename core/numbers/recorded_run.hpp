// One checksum file as a queue for each of its lanes.
#pragma once

#include <deque>

#include "core/numbers/checksum_reader.hpp"

namespace pycudadbg::core {

class RecordedRun {
public:
    explicit RecordedRun(ChecksumReader reader) : reader_(std::move(reader)) {}

    // That of the earliest operation that is left.
    std::optional<Lane> next_lane();
    // Null past the lane's end, or if the file would have to be read past that position, or too far past the operations
    // of other lanes that are left. It holds until it is taken.
    const RecordedOperation* peek(const Lane& lane, std::size_t ahead = 0, std::uint64_t last_position = UINT64_MAX);
    RecordedOperation take(const Lane& lane);
    // Drops what is left of it.
    void close(const Lane& lane);

    [[nodiscard]] const ChecksumReader& reader() const { return reader_; }

private:
    bool read_one();

    ChecksumReader reader_;
    std::map<Lane, std::deque<RecordedOperation>> queues_;
    std::set<Lane> closed_;
    std::size_t queued_ = 0;
};

using RunPair = std::array<RecordedRun, 2>;

}  // namespace pycudadbg::core
