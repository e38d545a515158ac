#pragma once

#include <stdexcept>

#include "core/cuda/device_registry.hpp"
#include "core/cuda/preprocessed_source.hpp"

namespace pycudadbg::core {

struct KernelCondition {
    std::vector<SourceLine> places;
    std::string expression;
};

// The condition itself is at fault.
struct InvalidCondition : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// The condition may be good, but only cuda-gdb can test it. The message completes "as ...".
struct CannotCompile : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// The variable through which a copy's Nth condition finds its call_log::ConditionTrap.
std::string trap_variable(std::size_t condition);

// Compiles a file of device code again from its recipe, with conditions in it. It writes only to its own folder.
class ConditionCompiler {
public:
    // It gives what the command printed, and may throw CannotCompile.
    using Runner = std::function<Answer(const Command&)>;

    // Throws CannotCompile.
    ConditionCompiler(const DeviceFile& file, int gpu, Path folder, Runner run);

    [[nodiscard]] const Path& source() const { return recipe_.source; }

    // Gives the cubin, or throws either of the two.
    [[nodiscard]] std::string compile(const std::vector<KernelCondition>& conditions) const;

private:
    [[nodiscard]] Answer run_nvcc(Words arguments) const;
    [[nodiscard]] std::string without_macros(const std::string& expression, const PreprocessedSource::Spot& spot) const;
    [[nodiscard]] Answer try_to_compile(const std::vector<KernelCondition>& conditions) const;

    KernelRecipe recipe_;
    Path folder_;
    Runner run_;
    PreprocessedSource text_;
};

}  // namespace pycudadbg::core
