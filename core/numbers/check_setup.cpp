#include "core/numbers/check_setup.hpp"

#include <algorithm>

#include "core/array/element.hpp"
#include "core/binary/function_name.hpp"
#include "core/util/text.hpp"
#include "runtime/shared/operation_log.hpp"
#include "runtime/shared/torch_layout.hpp"

namespace pycudadbg::core {
namespace {

using call_log::ParameterUse;

// As a demangler spells it: "float const* restrict".
ParameterUse use_of_parameter(std::string_view type) {
    if (type.ends_with(" restrict")) type.remove_suffix(std::string_view(" restrict").size());
    if (!type.ends_with('*'))
        return {element_type_named(type).is_known() ? ParameterUse::Kind::number : ParameterUse::Kind::unknown};
    type.remove_suffix(1);
    const bool is_const = type.ends_with(" const");
    if (is_const) type.remove_suffix(std::string_view(" const").size());
    const auto* known = std::ranges::find(torch_layout::scalar_types, element_type_named(type).name);
    return {is_const ? ParameterUse::Kind::pointer_to_const : ParameterUse::Kind::pointer,
            known == torch_layout::scalar_types.end()
                ? call_log::Shape::unknown_type
                : static_cast<std::uint8_t>(known - torch_layout::scalar_types.begin())};
}

}  // namespace

call_log::Settings with_checks(call_log::Settings settings) {
    settings.records_launches = settings.records_blocks = settings.checks_operations = true;
    return settings;
}

void describe_parameters(const RuntimeReport& report, const CallLogReader& log) {
    const auto types =
        parameter_types(demangle(log.interned(report.as<protocol::KernelToCheck>()->kernel).value_or("")));
    call_log::ParameterUses uses{};
    std::ranges::transform(std::span(types).first(std::min(types.size(), uses.size())), uses.begin(), use_of_parameter);
    report.answer({std::string(bytes_of(uses))});
}

}  // namespace pycudadbg::core
