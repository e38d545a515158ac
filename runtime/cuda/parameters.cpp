#include "runtime/cuda/parameters.hpp"

#include <cstring>

#include "runtime/cuda/kernel_names.hpp"

namespace pycudadbg::runtime {
namespace {

using call_log::Parameter;
using call_log::Parameters;

// Empty if there is none.
[[gnu::noinline]] InternId describe_parameters(InternKey key, std::uint64_t kernel) {
    using Ask = DriverFunction<std::uint64_t, std::size_t, std::size_t*, std::size_t*>;
    static Ask of_function{"cuFuncGetParamInfo"};
    static Ask of_kernel{"cuKernelGetParamInfo"};
    std::size_t offset = 0;
    std::size_t size = 0;
    Ask& ask = of_function(kernel, 0, &offset, &size) == cuda_success ? of_function : of_kernel;

    std::array<Parameter, 256> each{};
    Parameters all{};
    for (; ask(kernel, all.count, &offset, &size) == cuda_success; ++all.count) {
        if (all.count == each.size() || offset + size > call_log::largest_parameters) return intern(key, {});
        each[all.count] = {static_cast<std::uint16_t>(offset), static_cast<std::uint16_t>(size)};
        all.size = std::max<std::uint16_t>(all.size, offset + size);
    }
    if (all.count == 0) return intern(key, {});
    return intern(key, {std::as_bytes(std::span(&all, 1)), std::as_bytes(std::span(each).first(all.count))});
}

// The other way to give them: `extra` has pairs of an option and its value.
std::span<const std::byte> buffer_in(void* const* extra) {
    enum Option : std::uintptr_t { end, buffer_pointer, buffer_size };
    const std::byte* start = nullptr;
    std::size_t size = 0;
    for (; extra != nullptr && reinterpret_cast<std::uintptr_t>(extra[0]) != end; extra += 2) {
        const auto option = reinterpret_cast<std::uintptr_t>(extra[0]);
        if (option > buffer_size || extra[1] == nullptr) return {};
        if (option == buffer_pointer) start = static_cast<const std::byte*>(extra[1]);
        if (option == buffer_size) size = *static_cast<const std::size_t*>(extra[1]);
    }
    return {start, start == nullptr ? 0 : size};
}

}  // namespace

ParameterLayout::ParameterLayout(std::uint64_t kernel) {
    const InternKey key = key_for_handle(InternKey::Of::parameters, kernel);
    const InternId known = find_interned(key);
    description_ = text_of(known != InternId{} || kernel == 0 ? known : describe_parameters(key, kernel));
}

std::span<const Parameter> ParameterLayout::parameters() const {
    if (description_.empty()) return {};
    return {reinterpret_cast<const Parameter*>(description_.data() + sizeof(Parameters)),
            (description_.size() - sizeof(Parameters)) / sizeof(Parameter)};
}

std::size_t ParameterLayout::size() const { return reinterpret_cast<const Parameters*>(description_.data())->size; }

bool ParameterLayout::are_all_given(const KernelLaunch& launch) const {
    if (launch.parameters == nullptr) return buffer_in(launch.extra).size() >= size();
    return std::ranges::count(std::span(launch.parameters, parameters().size()), nullptr) == 0;
}

std::span<const std::byte> ParameterLayout::value_in(const KernelLaunch& launch, std::size_t index) const {
    const auto [offset, length] = parameters()[index];
    if (launch.parameters == nullptr) return buffer_in(launch.extra).subspan(offset, length);
    return {static_cast<const std::byte*>(launch.parameters[index]), length};
}

void ParameterLayout::write(const KernelLaunch& launch, std::byte* to) const {
    std::memcpy(to, description_.data(), description_.size());
    to += description_.size();
    if (launch.parameters == nullptr) return static_cast<void>(std::memcpy(to, buffer_in(launch.extra).data(), size()));
    void* const* value = launch.parameters;
    for (const Parameter& parameter : parameters()) std::memcpy(to + parameter.offset, *value++, parameter.size);
}

}  // namespace pycudadbg::runtime
