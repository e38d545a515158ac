#include "gdb/kernels/debug_forms.hpp"

#include <fmt/core.h>

#include "core/binary/function_name.hpp"
#include "core/cuda/cuda_names.hpp"

namespace pycudadbg::gdb {

void DebugForms::compile(const core::DeviceFilePointer& file, const std::string& kernel, int gpu) {
    listener_(Message{fmt::format("Compiling {} for debugging\n", core::short_symbol_name(kernel))});
    Form form{.file = nullptr, .kernel = kernel};
    try {
        core::NvrtcRecipe recipe = file->nvrtc_recipe()->for_debugging(gpu);
        recipe.source = orders_.with_origins_marked(recipe.source);
        std::tie(form.file, form.copy) = conditions_.add_debug_form(file, std::move(recipe), gpu);
    } catch (const core::CannotCompile& problem) {
        orders_.tell_of_failure(kernel, problem.what());
    }
    forms_[file] = std::move(form);
}

const DebugForms::Form* DebugForms::of(const core::DeviceFilePointer& file) const {
    const auto found = forms_.find(file);
    return found != forms_.end() && found->second.file ? &found->second : nullptr;
}

std::vector<core::DeviceFilePointer> DebugForms::all() const {
    std::vector<core::DeviceFilePointer> files;
    for (const auto& entry : forms_) {
        if (entry.second.file) files.push_back(entry.second.file);
    }
    return files;
}

void DebugForms::on_loaded(std::uint32_t copy, int result) {
    for (auto& [original, form] : forms_) {
        if (result == 0 || form.copy != copy || !std::exchange(form.file, nullptr)) continue;
        orders_.tell_of_failure(form.kernel, fmt::format("a copy cannot take its place in this launch ({})",
                                                         core::cuda_result_name(result)));
    }
}

}  // namespace pycudadbg::gdb
