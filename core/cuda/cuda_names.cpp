#include "core/cuda/cuda_names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "core/util/finding.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

struct Constant {
    int value;
    std::string_view name;
};

struct Enumeration {
    std::string_view prefix;
    std::span<const Constant> constants;

    [[nodiscard]] std::string name_of(int value) const {
        const auto found = std::ranges::find(constants, value, &Constant::value);
        return found == constants.end() ? fmt::format("{}{}", prefix, value) : fmt::format("{}{}", prefix, found->name);
    }

    [[nodiscard]] int parse(std::string_view text) const {
        std::string name(text);
        for (char& letter : name)
            letter = letter == '-' ? '_' : static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
        if (name.starts_with(prefix)) name.erase(0, prefix.size());
        if (const auto number = parse_number<int>(name); number > 0) return *number;
        if (const auto found = std::ranges::find(constants, name, &Constant::name); found != constants.end())
            return found->value;

        std::vector<std::string> names;
        for (const Constant& constant : constants) names.emplace_back(constant.name);
        const auto meant = nearest(name, names);
        throw FatalError(error("usage.invalid", fmt::format("there is no {}{}", prefix, name),
                               meant ? fmt::format("did you mean {}?", *meant)
                                     : fmt::format("give a name from cuda.h, such as {}, or its number", names.at(1))));
    }
};

constexpr auto result_constants = std::to_array<Constant>({
#include "core/cuda/result_names.inc"
});
constexpr auto attribute_constants = std::to_array<Constant>({
#include "core/cuda/attribute_names.inc"
});
constexpr Enumeration cuda_errors{"CUDA_ERROR_", result_constants};
constexpr Enumeration cuda_attributes{"CU_DEVICE_ATTRIBUTE_", attribute_constants};

}  // namespace

std::string cuda_result_name(int result) { return result == 0 ? "CUDA_SUCCESS" : cuda_errors.name_of(result); }
std::string cuda_attribute_name(int attribute) { return cuda_attributes.name_of(attribute); }
int parse_cuda_error(std::string_view text) { return cuda_errors.parse(text); }
int parse_cuda_attribute(std::string_view text) { return cuda_attributes.parse(text); }

}  // namespace pycudadbg::core
