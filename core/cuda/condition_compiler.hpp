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

// PTX for the lanes that have met a condition, as for C's `asm`. %0 is a call_log::ConditionTrap, %1 the module's lock,
// and %2 has a bit for each lane that may be named as having met it.
std::string_view trap_code();

// Compiles device code again from its source, with conditions in it. It writes only to its own folder.
class ConditionCompiler {
public:
    // It gives what the command printed, and may throw CannotCompile.
    using Runner = std::function<Answer(const Command&)>;

    ConditionCompiler(const ConditionCompiler&) = delete;
    ConditionCompiler& operator=(const ConditionCompiler&) = delete;
    virtual ~ConditionCompiler() = default;

    // Gives the cubin, or throws either of the two.
    [[nodiscard]] std::string compile(const std::vector<KernelCondition>& conditions) const;

protected:
    ConditionCompiler(Path folder, Runner run) : folder_(std::move(folder)), run_(std::move(run)) {}

    [[nodiscard]] const Path& folder() const { return folder_; }
    [[nodiscard]] Answer run(const Command& command) const { return run_(command); }

private:
    [[nodiscard]] virtual const PreprocessedSource& text() const = 0;
    [[nodiscard]] virtual std::string without_macros(const std::string& expression,
                                                     const PreprocessedSource::Spot& spot) const = 0;
    [[nodiscard]] virtual Answer compile_text(const std::string& text, const Path& cubin) const = 0;
    [[nodiscard]] Answer try_to_compile(const std::vector<KernelCondition>& conditions) const;

    Path folder_;
    Runner run_;
};

// For a file from `pycudadbg build`.
class NvccCompiler final : public ConditionCompiler {
public:
    // Throws CannotCompile.
    NvccCompiler(const DeviceFile& file, int gpu, Path folder, Runner run);

    [[nodiscard]] const Path& source() const { return recipe_.source; }

private:
    [[nodiscard]] const PreprocessedSource& text() const override { return text_; }
    [[nodiscard]] std::string without_macros(const std::string& expression,
                                             const PreprocessedSource::Spot& spot) const override;
    [[nodiscard]] Answer compile_text(const std::string& text, const Path& cubin) const override;
    [[nodiscard]] Answer run_nvcc(Words arguments) const;

    KernelRecipe recipe_;
    PreprocessedSource text_;
};

// The recipe's source has its origins marked. `nvrtc` is that library, with the program's environment and folder.
class NvrtcCompiler final : public ConditionCompiler {
public:
    NvrtcCompiler(NvrtcRecipe recipe, Command nvrtc, Path folder, Runner run);

private:
    [[nodiscard]] const PreprocessedSource& text() const override { return text_; }
    [[nodiscard]] std::string without_macros(const std::string& expression,
                                             const PreprocessedSource::Spot& /*spot*/) const override {
        return expression;  // The text still has its own.
    }
    [[nodiscard]] Answer compile_text(const std::string& text, const Path& cubin) const override;

    NvrtcRecipe recipe_;
    Command nvrtc_;
    PreprocessedSource text_;
};

}  // namespace pycudadbg::core
