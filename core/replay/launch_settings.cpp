#include "core/replay/launch_settings.hpp"

#include <algorithm>

#include "core/binary/function_name.hpp"

namespace pycudadbg::core {
namespace {

using AttributeValue = decltype(CapturedLaunch::launch_attributes)::mapped_type;

// Those that a program can set: for shared memory, and for clusters.
constexpr std::array settable_function_attributes = {8, 9, 11, 12, 13, 14, 15};
// The rest only order a launch among others, or are hints for a cache.
enum LaunchAttribute : unsigned { cooperative = 2, cluster_size = 4, cluster_policy = 5, preferred_cluster_size = 11 };
constexpr std::array kept_launch_attributes = {cooperative, cluster_size, cluster_policy, preferred_cluster_size};
// For the stack, printf and malloc.
constexpr std::array kept_limits = {0, 1, 2};

// A CUlaunchConfig and a CUlaunchAttribute.
struct LaunchConfiguration {
    std::array<std::uint32_t, 7> sizes;
    std::uint64_t stream;
    Address attributes;
    std::uint32_t attribute_count;
};
struct GivenAttribute {
    unsigned id;
    alignas(8) AttributeValue value;
    std::array<char, 52> rest_of_value;
};

void keep_attribute(CapturedLaunch& launch, unsigned id, AttributeValue value) {
    if (std::ranges::count(kept_launch_attributes, id) == 0 || value[0] == 0) return;
    if (id == cooperative || id == cluster_policy) value = {value[0]};
    launch.launch_attributes[static_cast<int>(id)] = value;
}

void read_launch_attributes(CapturedLaunch& launch, LentDriver& driver, const Memory& program) {
    const call_log::ChosenLaunch& chosen = driver.chosen();
    if (chosen.is_cooperative) keep_attribute(launch, cooperative, {1});
    if (const auto given = load<LaunchConfiguration>(program, {chosen.configuration})) {
        for (const GivenAttribute& each : load_all<GivenAttribute>(program, given->attributes, given->attribute_count))
            keep_attribute(launch, each.id, each.value);
    }
    if (chosen.node == 0) return;
    for (const LaunchAttribute id : kept_launch_attributes) {
        const auto value =
            driver.try_ask<AttributeValue>("cuGraphKernelNodeGetAttribute", {chosen.node, id, driver.out()});
        keep_attribute(launch, id, value.value_or(AttributeValue{}));
    }
}

std::vector<KernelParameter> read_parameters(const std::string& kernel, LentDriver::Handle function,
                                             LentDriver& driver) {
    std::vector<KernelParameter> parameters;
    while (const auto place = driver.try_ask<std::array<std::uint64_t, 2>>(
               "cuFuncGetParamInfo", {function, parameters.size(), driver.out(), driver.out(word_size)}))
        parameters.push_back({place->front(), place->back()});
    const std::vector<std::string> types = parameter_types(demangle(kernel));
    for (std::size_t i = 0; types.size() == parameters.size() && i < types.size(); ++i) parameters[i].type = types[i];
    return parameters;
}

// The other way to give them: `extra` has pairs of an option and its value.
Address buffer_in_extra(Address extra, const Memory& program) {
    constexpr std::uint64_t buffer_pointer = 1;
    for (; word_at(program, extra) != 0; extra = extra + 2 * word_size) {
        if (word_at(program, extra) == buffer_pointer) return pointer_at(program, extra + word_size);
    }
    return {};
}

std::string read_arguments(const std::vector<KernelParameter>& parameters, const call_log::ChosenLaunch& chosen,
                           const Memory& program) {
    std::string arguments;
    for (Address pointer{chosen.parameters}; const KernelParameter& parameter : parameters) {
        const Address value = chosen.parameters != 0 ? pointer_at(program, std::exchange(pointer, pointer + word_size))
                                                     : buffer_in_extra({chosen.extra}, program) + parameter.offset;
        const auto bytes = load_bytes(program, value, parameter.size);
        if (!bytes) throw not_captured("an argument cannot be read", "check what the program gives the launch");
        arguments.resize(std::max(arguments.size(), parameter.offset + parameter.size));
        arguments.replace(parameter.offset, parameter.size, *bytes);
    }
    return arguments;
}

}  // namespace

CapturedLaunch read_launch_settings(std::string kernel, LentDriver::Handle function, LentDriver& driver,
                                    const Memory& program) {
    const call_log::ChosenLaunch& chosen = driver.chosen();
    CapturedLaunch launch{std::move(kernel), chosen.launch.grid, chosen.launch.block, chosen.shared_memory};
    const auto device = driver.ask<unsigned>("cuCtxGetDevice", {driver.out()});
    const auto [major, minor] =
        driver.ask<std::array<int, 2>>("cuDeviceComputeCapability", {driver.out(), driver.out(sizeof(int)), device});
    launch.architecture = 10 * major + minor;
    for (const int id : settable_function_attributes) {
        if (const auto value =
                driver.try_ask<int>("cuFuncGetAttribute", {driver.out(), static_cast<unsigned>(id), function}))
            launch.function_attributes[id] = *value;
    }
    for (const int id : kept_limits)
        launch.limits[id] = driver.ask<std::uint64_t>("cuCtxGetLimit", {driver.out(), static_cast<unsigned>(id)});
    read_launch_attributes(launch, driver, program);
    launch.parameters = read_parameters(launch.kernel, function, driver);
    launch.arguments = read_arguments(launch.parameters, chosen, program);
    return launch;
}

}  // namespace pycudadbg::core
