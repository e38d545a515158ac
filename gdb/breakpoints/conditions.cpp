#include "gdb/breakpoints/conditions.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/binary/symbol_table.hpp"
#include "core/python/frames.hpp"
#include "core/util/expression.hpp"
#include "core/util/text.hpp"
#include "gdb/values/cython_names.hpp"
#include "gdb/values/tensor_calls.hpp"

namespace pycudadbg::gdb {

Conditions::Verdict Conditions::test(const std::string& condition, const core::Path& source) {
    if (core::contains(condition, "(@")) debugger_.use_gpu();
    Verdict verdict;
    // gdb can crash if another thread stops during a call.
    const bool holds_others =
        !core::is_repeatable(condition) && !debugger_.try_console("set scheduler-locking on").error;
    try {
        const std::string resolved = resolve(condition, source);
        verdict.is_ours = resolved != with_number_tests_spelled_out(condition) || core::is_cython_source(source) ||
                          (fence_.is_needed() && names_reference(condition));
        fence_.while_up([&] { verdict.stops = is_true(resolved, condition); });
    } catch (const core::RequestError& problem) {
        verdict.error = problem.what();
    }
    if (holds_others) debugger_.try_console("set scheduler-locking off");
    return verdict;
}

std::string Conditions::resolve(const std::string& condition, const core::Path& source) {
    const auto memory = target_.memory();
    Readers readers{{*memory}};
    std::string in_cpp = condition;
    if (core::is_cython_source(source)) {
        const auto outcome = core::find_python_runtime(libraries_, *memory);
        std::optional<core::ObjectReader> objects;
        if (const auto* python = std::get_if<core::PythonRuntime>(&outcome))
            readers.python = &objects.emplace(python->layout, *memory);
        in_cpp = cython_expression_in_c(debugger_, condition, readers);
    } else if (may_call_tensor_method(condition)) {
        in_cpp = with_tensors_read(debugger_, condition, readers);
    }
    return thread_locals_.resolve(with_number_tests_spelled_out(in_cpp));
}

bool Conditions::may_be_ours(std::string_view condition, const std::set<core::Address>& places) const {
    if ((fence_.is_needed() && core::is_repeatable(with_number_tests_spelled_out(condition))) ||
        may_call_tensor_method(condition))
        return true;
    std::set<core::LibraryPointer> libraries;
    for (const core::Address place : places) libraries.insert(libraries_.at(place));
    libraries.erase(nullptr);
    return std::ranges::any_of(core::tokens_of(condition), [&](std::string_view token) {
        return core::is_name(token) && std::ranges::any_of(libraries, [&](const core::LibraryPointer& library) {
                   return core::has_thread_local_named(library->symbol_file(), token);
               });
    });
}

bool Conditions::may_point_to_gpu(std::string_view condition) const {
    return core::may_follow_pointer(condition) && fence_.is_needed();
}

bool Conditions::names_reference(std::string_view condition) {
    return std::ranges::any_of(core::tokens_of(condition), [&](std::string_view token) {
        return core::is_name(token) &&
               core::trim(debugger_.try_console(fmt::format("whatis {}", token)).output).ends_with('&');
    });
}

bool Conditions::is_true(const std::string& resolved, std::string_view condition) {
    const Reply reply = fence_.console_for_user(fmt::format("output ({}) ? 1 : 0", resolved), condition);
    for (const std::string_view line : core::split(reply.output, '\n')) {
        if (line.starts_with("warning: ")) warnings_.pass_on(line);
    }
    return !core::trim(reply.output).ends_with('0');
}

}  // namespace pycudadbg::gdb
