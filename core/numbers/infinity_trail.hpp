// Where the infinities that are in memory have come from.
#pragma once

#include "core/numbers/operation_reader.hpp"

namespace pycudadbg::core {

struct InfinitySource {
    CheckedOperation operation;
    std::size_t output = 0;    // Its place among the tensors.
    bool is_expected = false;  // By GradScaler.

    [[nodiscard]] bool is_given() const { return operation.has_infinite_argument; }
    [[nodiscard]] bool is_received() const { return operation.kind == call_log::Operation::Kind::collective; }
};
using InfinitySources = std::vector<std::shared_ptr<const InfinitySource>>;

class InfinityTrail {
public:
    // Of those in its inputs, as far as they are known. What was computed here comes before the rest.
    [[nodiscard]] InfinitySources sources_for(const CheckedOperation& operation) const;

    // Each operation, in order, once the above has been asked.
    void follow(const CheckedOperation& operation, bool expects_overflow);

private:
    struct Holder {
        std::uint64_t end = 0;
        std::uint64_t count = 0;
        std::string dtype;
        std::shared_ptr<const InfinitySource> source;
    };
    using Holders = std::map<std::uint64_t, Holder>;  // By their starts.

    static std::shared_ptr<const InfinitySource> source_in(const Holders& holders, const CheckedTensor& tensor);
    static void overwrite(Holders& holders, const CheckedTensor& tensor, std::shared_ptr<const InfinitySource> source);
    void follow_collective(const CheckedOperation& operation);

    Holders own_;
    Holders received_;  // All that a collective has written, as that is not scanned.
};

bool has_infinite_input(const CheckedOperation& operation);

}  // namespace pycudadbg::core
