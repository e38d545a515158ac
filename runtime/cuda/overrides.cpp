#include "runtime/cuda/overrides.hpp"

#include <dlfcn.h>

#include <cstdio>
#include <optional>

#include "templates/projects/cuda-override/pycudadbg_override.h"

namespace pycudadbg::runtime {
namespace {

thread_local void* replaced_function = nullptr;

void* find_replacement(const EntryPoint& entry, call_log::CallLog& log) {
    const char* path = log.settings.overrides.library.data();
    if (*path == '\0' || log.override_problem.front() != '\0') return nullptr;
    void* library = dlopen(path, RTLD_NOW);
    void* choose = library == nullptr ? nullptr : dlsym(library, "pycudadbg_override");
    if (choose == nullptr) {
        copy_text(dlerror(), log.override_problem);
        return nullptr;
    }
    const pycudadbg_entry_point described{sizeof described, log.entry_points[entry.index()].name.data(),
                                          entry.symbol.data(), entry.cuda_version};
    return reinterpret_cast<decltype(&pycudadbg_override)>(choose)(&described);
}

std::optional<int> forced_failure(const EntryPoint& entry, call_log::CallLog& log) {
    std::optional<int> result;
    const auto& failures = log.settings.overrides.failures;
    for (std::size_t i = 0; i < failures.size(); ++i) {
        if (entry.name() != failures[i].name.data()) continue;
        const std::uint64_t ordinal = ++log.calls_towards_failure[i];
        if (ordinal >= failures[i].first && ordinal <= failures[i].last) result = failures[i].result;
    }
    return result;
}

template <class T>
bool answer_with(std::int64_t value, const Arguments& arguments) {
    *arguments.pointer<T>(0) = static_cast<T>(value);
    return true;
}

bool has_forced_answer(Role role, const call_log::Overrides& overrides) {
    switch (role) {
        case Role::count_devices: return overrides.device_count >= 0;
        case Role::device_memory: return overrides.device_memory >= 0;
        case Role::name_device: return overrides.device_name.front() != '\0';
        case Role::device_attribute: return overrides.attributes.front().attribute != 0;
        default: return false;
    }
}

// False if the driver's answer stands.
bool replace_answer(const EntryPoint& entry, const Arguments& arguments, const call_log::Overrides& overrides) {
    if (!has_forced_answer(entry.role, overrides)) return false;
    switch (entry.role) {
        case Role::count_devices: return answer_with<int>(overrides.device_count, arguments);
        case Role::device_memory:
            return entry.has_narrow_arguments()
                       ? answer_with<std::uint32_t>(std::min<std::int64_t>(overrides.device_memory, UINT32_MAX),
                                                    arguments)
                       : answer_with<std::uint64_t>(overrides.device_memory, arguments);
        case Role::name_device:
            std::snprintf(arguments.pointer<char>(0), std::max(static_cast<int>(arguments[1]), 0), "%s",
                          overrides.device_name.data());
            return true;
        case Role::device_attribute: {
            const auto* forced = std::ranges::find(overrides.attributes, static_cast<int>(arguments[1]),
                                                   &call_log::ForcedAttribute::attribute);
            return forced != overrides.attributes.end() && forced->attribute != 0 &&
                   answer_with<int>(forced->value, arguments);
        }
        default: return false;
    }
}

}  // namespace

void find_overrides(EntryPoint& entry, call_log::CallLog& log) {
    entry.replacement = find_replacement(entry, log);
    const auto is_for_it = [&](const call_log::ForcedFailure& failure) { return entry.name() == failure.name.data(); };
    entry.is_overridden = entry.replacement != nullptr || has_forced_answer(entry.role, log.settings.overrides) ||
                          std::ranges::any_of(log.settings.overrides.failures, is_for_it);
}

Outcome call_with_overrides(const EntryPoint& entry, const Arguments& arguments, call_log::CallLog& log) {
    if (const auto failure = forced_failure(entry, log)) return {static_cast<std::uint64_t>(*failure), true};
    replaced_function = entry.function;
    const std::uint64_t result =
        arguments.pass_to(entry.replacement != nullptr ? entry.replacement : replaced_function);
    const bool has_new_answer =
        static_cast<int>(result) == cuda_success && replace_answer(entry, arguments, log.settings.overrides);
    return {result, has_new_answer || entry.replacement != nullptr};
}

}  // namespace pycudadbg::runtime

void* pycudadbg_original() { return pycudadbg::runtime::replaced_function; }
