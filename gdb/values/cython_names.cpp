#include "gdb/values/cython_names.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/python/object_text.hpp"
#include "core/util/expression.hpp"
#include "core/util/text.hpp"
#include "gdb/api/errors.hpp"
#include "gdb/values/value_text.hpp"

namespace pycudadbg::gdb {
namespace {

constexpr std::string_view variable_prefix = "__pyx_v_";

struct Variable {
    std::string in_c;
    bool is_object = false;
};

std::optional<Variable> find_variable(MiClient& debugger, std::string_view name) {
    for (const std::string& in_c :
         {fmt::format("{}->{}{}", cython_closure, variable_prefix, name), fmt::format("{}{}", variable_prefix, name)}) {
        const Reply type = debugger.try_console("whatis " + in_c);
        if (!type.error)
            return Variable{in_c,
                            type.output.starts_with("type = Py") && core::trim(type.output).ends_with("Object *")};
    }
    return std::nullopt;
}

core::Address object_in(MiClient& debugger, const Variable& variable) {
    return leading_address(bare_value(debugger.evaluate(variable.in_c).value_or("")));
}

std::string number_in(MiClient& debugger, const Variable& variable, std::string_view name, const Readers& readers) {
    using Kind = core::ObjectReader::Kind;
    const core::Address object = object_in(debugger, variable);
    const Kind kind = readers.python != nullptr ? readers.python->kind_of(object) : Kind::other;
    if (kind != Kind::integer && kind != Kind::real && kind != Kind::boolean)
        throw unreadable_value(
            fmt::format("`{}` {}", name, object ? "is a Python object that is no number" : "has no value yet"),
            "an object can be shown by itself, with any `.attribute` or `[index]`, and so can its `len()`");
    const std::string text = core::describe_object(*readers.python, readers.memories, object);
    if (kind == Kind::boolean) return text == "True" ? "1" : "0";
    return fmt::format(fmt::runtime(kind == Kind::real ? "((double) {})" : "({})"), text);
}

}  // namespace

std::optional<std::string> name_in_cython(std::string_view name_in_c) {
    if (!name_in_c.starts_with(variable_prefix)) return std::nullopt;
    return std::string(name_in_c.substr(variable_prefix.size()));
}

std::string cython_expression_in_c(MiClient& debugger, std::string_view expression, const Readers& readers) {
    const auto tokens = core::tokens_of(expression);
    const auto targets = core::tokens_that_may_be_assigned(expression);
    std::string text;
    for (const std::string_view token : tokens) {
        const bool is_member = core::trim(text).ends_with('.') || core::trim(text).ends_with("->");
        const auto variable = core::is_name(token) && !is_member ? find_variable(debugger, token) : std::nullopt;
        if (!variable) {
            text += token == "and" ? "&&" : token == "or" ? "||" : token;
        } else if (variable->is_object && tokens.size() > 1) {
            if (std::ranges::count(targets, token) > 0)
                throw not_possible("a Python object cannot be assigned from here");
            text += number_in(debugger, *variable, token, readers);
        } else {
            text += variable->in_c;
        }
    }
    return text;
}

std::optional<core::Found> cython_object(MiClient& debugger, std::string_view expression, const Readers& readers) {
    if (readers.python == nullptr) return std::nullopt;
    bool has_object = false;
    const auto find_object = [&](std::string_view name) {
        const auto variable = find_variable(debugger, name);
        has_object = has_object || (variable && variable->is_object);
        return variable && variable->is_object ? object_in(debugger, *variable) : core::Address{};
    };
    try {
        core::Found found = core::evaluate_in_memory(expression, find_object, *readers.python, readers.memories);
        return has_object ? std::optional(std::move(found)) : std::nullopt;
    } catch (const core::RequestError&) {
        if (debugger.is_lost()) throw;
        return std::nullopt;
    }
}

}  // namespace pycudadbg::gdb
