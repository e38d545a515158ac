#pragma once

#include <map>
#include <set>
#include <span>

#include "core/stack/user_code.hpp"

namespace pycudadbg::core {

// From a field of runtime/agent/jit/torch_graphs.py: where an operation was traced, outermost frame first.
std::vector<Frame> traced_frames_in(std::string_view field);

// Which of the user's lines torch.compile has put into the kernels that its generated Python launches.
class FusedLines {
public:
    // Its path, "forward" or "backward", and the operations of its graph.
    void add_file(std::span<const std::string> fields);
    // The path, the line of a launch, and the operations in that kernel.
    void add_launch(std::span<const std::string> fields);

    // Its kernels' files lie beside it, in the same cache.
    [[nodiscard]] bool is_generated(const Path& file) const;

    // Empty unless the stack has such a launch. Dynamo leaves the compiled function's frame on its `def`, so that is
    // moved to the first of the lines.
    std::string explain(Stack& stack, const UserCode& user_code) const;

private:
    using Operations = std::set<std::string>;
    struct File {
        bool is_backward = false;
        bool is_shared = false;
        Operations all{};
        std::map<int, Operations> by_launch{};
    };

    std::map<Path, File> files_;
};

}  // namespace pycudadbg::core
