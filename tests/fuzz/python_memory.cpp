// A Python's memory: its `Roots`, and then any number of `Line`s. The corpus is what was read of real interpreters.
#include <map>

#include "core/python/frames.hpp"
#include "core/python/object_text.hpp"
#include "core/python/variables.hpp"
#include "core/util/bytes.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace pycudadbg::fuzz {
namespace {

struct Roots {
    std::uint64_t minor_version;
    core::Address runtime;
};

struct Line {
    std::uint64_t start;
    std::array<std::byte, 32> bytes;
};

class SparseMemory final : public core::Memory {
public:
    explicit SparseMemory(std::string_view lines) {
        for (const Line& line : core::items_of<Line>(lines)) lines_[line.start] = line;
    }

    [[nodiscard]] bool read(core::Address from, std::span<std::byte> out) const override {
        while (!out.empty()) {
            const std::uint64_t offset = from.value % sizeof Line::bytes;
            const auto line = lines_.find(from.value - offset);
            if (line == lines_.end()) return false;
            const std::size_t count = std::min(out.size(), sizeof Line::bytes - offset);
            std::copy_n(line->second.bytes.begin() + offset, count, out.begin());
            out = out.subspan(count);
            from = from + count;
        }
        return true;
    }

private:
    std::map<std::uint64_t, Line> lines_;
};

void read_everything(const Roots& roots, const core::Memory& memory) {
    const auto layout = core::python_layout(static_cast<int>(roots.minor_version), memory, roots.runtime);
    if (!layout) return;
    const core::PythonRuntime runtime{roots.runtime, *layout};
    const core::ObjectReader reader(*layout, memory);
    core::read_gil_holders(runtime, memory);
    for (const auto& thread : core::read_thread_states(runtime, memory)) {
        for (const core::EvalLoop& loop : core::read_python_stack(*layout, memory, thread.second).loops) {
            for (const core::PythonFrame& frame : loop.frames) {
                for (const core::NamedObject& variable : core::read_variables(reader, frame.address, true))
                    core::describe_object(reader, {memory}, variable.object);
            }
        }
    }
}

}  // namespace

void try_input(std::string_view input) {
    if (input.size() >= sizeof(Roots))
        read_everything(core::first_of<Roots>(input), SparseMemory(input.substr(sizeof(Roots))));
}

}  // namespace pycudadbg::fuzz
