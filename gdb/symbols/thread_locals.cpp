#include "gdb/symbols/thread_locals.hpp"

#include <fmt/core.h>

#include "core/binary/thread_locals.hpp"
#include "core/util/expression.hpp"
#include "core/util/text.hpp"
#include "gdb/mi/threads.hpp"

namespace pycudadbg::gdb {
namespace {

std::string_view between(std::string_view text, std::string_view before, std::string_view after) {
    const auto start = text.find(before);
    if (start == std::string_view::npos) return {};
    text.remove_prefix(start + before.size());
    return text.substr(0, text.find(after));
}

}  // namespace

std::string ThreadLocals::resolve(std::string_view expression) {
    std::string resolved;
    for (const std::string_view token : core::tokens_of(expression)) {
        const bool is_member = core::trim(resolved).ends_with('.') || core::trim(resolved).ends_with("->");
        resolved += core::is_name(token) && !is_member ? resolve_name(token) : std::string(token);
    }
    return resolved;
}

std::optional<ThreadLocals::Variable> ThreadLocals::find(std::string_view name) {
    const std::string answer = debugger_.try_console(fmt::format("info address {}", name)).output;
    const auto offset = core::parse_number<std::uint64_t>(between(answer, "thread-local variable at offset ", " "), 16);
    const auto library = symbols_.library_given_as(between(answer, "storage for `", "'"));
    if (!offset || !library) return std::nullopt;
    return Variable{library, *offset};
}

std::string ThreadLocals::resolve_name(std::string_view name) {
    const auto variable = find(name);
    if (!variable) return std::string(name);

    const auto block =
        core::thread_local_block(*variable->library, selected_pthread(debugger_), libraries_, *target_.memory());
    if (!block) {
        throw unreadable_value(
            fmt::format("{} is thread-local, and this thread's copy cannot be found", name),
            "it is made when the thread first uses it, and can be found only with glibc 2.34 or later");
    }
    return fmt::format("(*(__typeof__(&{})) {:#x})", name, block->value + variable->offset);
}

}  // namespace pycudadbg::gdb
