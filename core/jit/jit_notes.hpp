// What runtime/agent/jit and the interposer have said of the kernels that one run's programs compile as they go.
#pragma once

#include <deque>
#include <memory>

#include "core/jit/embedded_sources.hpp"
#include "core/jit/fused_lines.hpp"
#include "core/jit/nvrtc_recipe.hpp"
#include "core/jit/triton_kernels.hpp"
#include "core/launch/runtime_link.hpp"

namespace pycudadbg::core {

// A row of runtime/agent/jit/systems.py, for a system that the program has imported.
struct JitSystem {
    enum class Way { unknown, each, all };  // In which its kernels can be compiled for debugging.

    std::string name;
    std::string version;
    std::string known_versions;
    Way way = Way::unknown;
    Path sources;
    Path autotuners_file;
    std::string autotuners_function;
    std::vector<std::string> marks;

    static std::optional<JitSystem> in(std::span<const std::string> fields);
};

class JitNotes {
public:
    JitNotes(const UserCode& user_code, PrivateFolder& folder, FindingSink report)
        : user_code_(user_code), folder_(folder), report_(std::move(report)), embedded_(user_code) {}

    // Of a JitAsks. The topic comes first.
    void take(const RuntimeReport& report, std::span<const std::string> fields);

    void add_triton_kernel(std::span<const std::string> fields) { triton_.add(fields); }
    [[nodiscard]] const TritonKernels& triton_kernels() const { return triton_; }

    // For a module that this thread has just loaded. Null if it is not known to be from NVRTC.
    std::shared_ptr<const NvrtcRecipe> recipe_for(OsThreadId thread, std::string_view image);

    // C++ that was given as text. It is kept in a file until the run ends, for the lines that are in none of the
    // user's.
    struct PlacedSource {
        Origins origins;
        Path copy;

        [[nodiscard]] bool is_users() const;
    };
    const PlacedSource& place(const std::string& text, const EmbeddedSources::ImportedFiles& imported);

    // For a stack that starts in a kernel or at its launch: gives its frames the user's lines, and adds seams.
    void annotate(Stack& stack);
    [[nodiscard]] bool is_autotuning(const Stack& stack) const;
    // Whether it is source that may be gone by the time that evidence is read.
    [[nodiscard]] bool is_generated(const Frame& frame) const;

private:
    void take_part_of_program(const RuntimeReport& report, std::span<const std::string> fields);
    void find_lost_source(std::span<Frame> kernel);

    const UserCode& user_code_;
    PrivateFolder& folder_;
    FindingSink report_;
    std::map<std::string, JitSystem> systems_;
    TritonKernels triton_;
    FusedLines fused_;
    EmbeddedSources embedded_;
    std::map<std::string, PlacedSource> placed_;

    std::map<OsThreadId, std::shared_ptr<const NvrtcRecipe>> being_loaded_;
    std::map<std::pair<ProcessId, std::string>, NvrtcRecipe> programs_;  // By NVRTC's handle.
    struct Compiled {
        std::shared_ptr<const NvrtcRecipe> recipe;
        std::string digest;  // Of its image, if the program has that.
    };
    std::deque<Compiled> compiled_;
};

}  // namespace pycudadbg::core
