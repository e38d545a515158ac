#include "core/jit/nvrtc_recipe.hpp"

#include <fmt/core.h>

#include <array>

#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr auto recipe_lists = std::to_array<std::pair<char, std::vector<std::string> NvrtcRecipe::*>>({
    {'N', &NvrtcRecipe::header_names},
    {'H', &NvrtcRecipe::headers},
    {'E', &NvrtcRecipe::instances},
    {'O', &NvrtcRecipe::options},
});

// By their starts, with no dashes.
constexpr auto architecture_options = std::to_array<std::string_view>({"arch", "gpu-architecture"});
constexpr auto replaced_options = std::to_array<std::string_view>(
    {"lineinfo", "generate-line-info", "G", "device-debug", "dopt", "Ofc", "Ofast-compile", "maxrregcount", "pch"});

}  // namespace

void NvrtcRecipe::add(std::span<const std::string> fields) {
    for (const std::string& field : fields) {
        if (field.starts_with('S')) source = field.substr(1);
        for (const auto& [letter, list] : recipe_lists) {
            if (field.starts_with(letter)) (this->*list).push_back(field.substr(1));
        }
    }
}

std::vector<std::string> NvrtcRecipe::fields() const {
    std::vector fields{'S' + source};
    for (const auto& [letter, list] : recipe_lists) {
        for (const std::string& text : this->*list) fields.push_back(letter + text);
    }
    return fields;
}

NvrtcRecipe NvrtcRecipe::for_debugging(int gpu) const {
    NvrtcRecipe recipe = *this;
    recipe.options.clear();
    std::string architecture = fmt::format("sm_{}", gpu);
    for (const std::string& option : options) {
        const std::string_view name =
            std::string_view(option).substr(std::min(option.find_first_not_of('-'), option.size()));
        const bool is_architecture = starts_with_any(name, architecture_options);
        // Such code has instructions of that one GPU.
        if (is_architecture && name.ends_with(fmt::format("_{}a", gpu))) architecture += 'a';
        if (!is_architecture && !starts_with_any(name, replaced_options)) recipe.options.push_back(option);
    }
    // With more registers, a block of 1,024 threads could not be launched.
    recipe.options.insert(recipe.options.end(), {"-G", "--maxrregcount=64", "-w", "-arch=" + architecture});
    return recipe;
}

}  // namespace pycudadbg::core
