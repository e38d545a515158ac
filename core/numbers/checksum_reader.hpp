// Reads a checksum file, an operation at a time.
#pragma once

#include <istream>

#include "core/numbers/bad_number.hpp"
#include "core/numbers/checksum_writer.hpp"

namespace pycudadbg::core {

struct RecordedType {
    TensorSummary summary;
    std::vector<int> order;  // Of its dimensions in memory.
};

struct RecordedTensor {
    int argument = 0;
    std::shared_ptr<const RecordedType> type{};
    std::uint64_t checksum = 0;

    // Only of an output. A real is NaN if it is not known.
    std::uint64_t nans = 0;
    std::uint64_t infinities = 0;
    double least = 0;
    double greatest = 0;
    double norm = 0;
    std::array<double, scan::sketch_size> sketch{};
};

struct RecordedOperation {
    Lane lane;
    std::uint64_t position = 0;  // In the file, from 1.
    std::shared_ptr<const OperationPlace> site{};
    std::uint64_t number = 0;
    std::uint32_t replay = 0;
    std::uint64_t numbers = 0;
    std::uint64_t signature = 0;  // A hash of its name and its outputs' shapes.
    std::uint64_t line = 0;       // A hash of its name and the user's line, by which its number counts.
    std::vector<RecordedTensor> inputs{};
    std::vector<RecordedTensor> leftovers{};
    std::vector<RecordedTensor> outputs{};

    [[nodiscard]] OperationPlace place() const;
};

// All of it throws FatalError for a file that is not one, or is damaged before its last line.
class ChecksumReader {
public:
    ChecksumReader(std::unique_ptr<std::istream> stream, Path name);
    static ChecksumReader open(const Path& file);

    std::optional<RecordedOperation> next();

    [[nodiscard]] const Path& name() const { return name_; }
    [[nodiscard]] std::uint64_t position() const { return operations_; }  // That of the last one.
    // Known once there is no next.
    [[nodiscard]] bool is_cut_off() const { return is_cut_off_; }

private:
    using LineBuffer = std::array<char, 16U << 20U>;
    struct Site {
        std::shared_ptr<const OperationPlace> place;
        std::uint64_t line = 0;
    };

    std::optional<std::string_view> next_line();
    void declare(const Json& entry);
    RecordedOperation operation_in(const Json& fields);
    [[nodiscard]] std::vector<RecordedTensor> tensors_in(const Json& list, bool are_outputs) const;
    [[nodiscard]] FatalError unreadable(std::string_view why, std::string remedy) const;

    std::unique_ptr<std::istream> stream_;
    Path name_;
    std::unique_ptr<LineBuffer> buffer_ = std::make_unique_for_overwrite<LineBuffer>();
    std::uint64_t lines_ = 0;
    std::uint64_t operations_ = 0;
    bool has_ended_ = false;
    bool is_cut_off_ = false;
    std::map<std::uint64_t, Lane> lanes_;
    std::map<std::uint64_t, Site> sites_;
    std::map<std::uint64_t, std::shared_ptr<const RecordedType>> types_;
};

}  // namespace pycudadbg::core
