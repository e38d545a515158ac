// Where a captured launch's code came from.
#pragma once

#include <span>

#include "core/replay/captured_launch.hpp"
#include "core/stack/user_code.hpp"

namespace pycudadbg::core {

// What runtime/agent/jit has said of each Triton kernel that it has met.
class TritonNotes {
public:
    // Of a JitAsks. The topic comes first.
    void take(std::span<const std::string> fields);

    // Adds what is known of the kernel, if it is one of them and has this module.
    void describe(CapturedLaunch& launch, std::string_view module) const;

private:
    struct Kernel {
        CapturedLaunch::Note description;
        std::string specialization;
    };

    std::map<Path, Kernel> kernels_;  // By their cubins.
};

// The CUDA sources of a library that PyTorch's `load` or `load_inline` has built. None for any other.
std::set<Path> sources_of_loaded_extension(const Path& library);

// `in_line_table` are the kernel's. With none, it is looked for by its name if its library is the user's.
void find_sources(CapturedLaunch& launch, const std::set<Path>& in_line_table, const UserCode& user_code);

// The names of a kernel's parameters in this CUDA source. Nothing unless it defines one kernel of that name.
std::optional<std::vector<std::string>> parameter_names_in(std::string_view source, const std::string& kernel_symbol);

}  // namespace pycudadbg::core
