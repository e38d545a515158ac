#include "gdb/values/fields.hpp"

#include <algorithm>

namespace pycudadbg::gdb {
namespace {

// gdb puts a class's fields under "public" and the like, which have no type, and its bases beside those.
bool collect_fields(MiClient& debugger, const MiValue& parent, std::vector<std::string>& names) {
    if (!parent["dynamic"].empty()) return false;
    const std::string variable = mi_quote(parent["name"].text);
    const Reply reply = debugger.execute("-var-list-children " + variable);
    const bool is_class =
        !parent["type"].empty() && debugger.execute("-var-info-expression " + variable).results["lang"].text == "C++";
    return std::ranges::all_of(reply.results["children"].items, [&](const MiValue& child) {
        const std::string& name = child["exp"].text;
        if (child["type"].empty() || name.starts_with("<anonymous") || (is_class && name == child["type"].text))
            return collect_fields(debugger, child, names);
        names.push_back(name);
        return std::ranges::count(names, name) == 1;
    });
}

}  // namespace

std::optional<std::vector<std::string>> field_names(MiClient& debugger, const std::string& expression) {
    const Reply made = debugger.try_execute("-var-create - * " + mi_quote(expression));
    if (made.error) return std::nullopt;
    std::vector<std::string> names;
    const bool has_them =
        made.results["value"].text.ends_with("{...}") && collect_fields(debugger, made.results, names);
    debugger.execute("-var-delete " + mi_quote(made.results["name"].text));
    return has_them ? std::optional(std::move(names)) : std::nullopt;
}

}  // namespace pycudadbg::gdb
