// Writes a checksum file. docs/numbers.md has its format.
#pragma once

#include "core/numbers/operation_reader.hpp"

namespace pycudadbg::core {

inline constexpr int checksums_format = 1;

// A thread's operations have one order in every run, though those of several threads do not.
struct Lane {
    std::optional<int> rank{};
    int process = 0;  // These count from 0, in the order of their first operations.
    int thread = 0;

    auto operator<=>(const Lane&) const = default;
};

class ChecksumWriter {
public:
    // Throws FatalError if the file is not ours to write.
    explicit ChecksumWriter(const Path& path);

    void add(const CheckedOperation& operation, const Lane& lane, const OperationReader& reader);
    void flush();
    // Gives what has gone wrong in writing, if anything has.
    std::optional<Finding> close();

    [[nodiscard]] std::uint64_t count() const { return operations_; }

private:
    // The number of an entry that is written once, ahead of its first use.
    template <class Key>
    std::uint64_t declared(std::map<Key, std::uint64_t>& known, const Key& key, const auto& describe);
    void append_tensors(const CheckedOperation& operation, CheckedTensor::Role role, std::string& line);

    OutputFile file_;
    std::string unwritten_;
    std::uint64_t operations_ = 0;
    std::uint64_t entries_ = 0;
    std::map<Lane, std::uint64_t> lanes_;
    std::map<std::pair<std::shared_ptr<const OperationSite>, call_log::InternId>, std::uint64_t>
        sites_;  // With a replay's stack.
    std::map<std::shared_ptr<const TensorType>, std::uint64_t> types_;
};

}  // namespace pycudadbg::core
