#include "gdb/values/members.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace pycudadbg::gdb {
namespace {

struct Field {
    std::string name;
    std::string base;  // The class that declares it, if that is a base.
};

// gdb puts a class's fields under "public" and the like, which have no type, and its bases beside those.
void collect_fields(MiClient& debugger, const MiValue& variable, const std::string& base, std::vector<Field>& fields) {
    const Reply reply = debugger.execute("-var-list-children " + mi_quote(variable["name"].text));
    const bool is_cpp =
        !variable["type"].empty() &&
        debugger.execute("-var-info-expression " + mi_quote(variable["name"].text)).results["lang"].text == "C++";
    for (const MiValue& child : reply.results["children"].items) {
        const std::string& name = child["exp"].text;
        if (child["type"].empty() || name.starts_with("<anonymous")) {
            collect_fields(debugger, child, base, fields);
        } else if (is_cpp && name == child["type"].text) {
            // The children of a base that has a pretty-printer are not its fields.
            child["dynamic"].empty() ? collect_fields(debugger, child, name, fields) : fields.push_back({"", name});
        } else {
            fields.push_back({name, base});
        }
    }
}

}  // namespace

std::optional<std::vector<Member>> members_of_struct(MiClient& debugger, const std::string& expression) {
    const Reply made = debugger.try_execute("-var-create - * " + mi_quote(expression));
    if (made.error) return std::nullopt;
    const bool is_struct = made.results["dynamic"].empty() && made.results["value"].text.ends_with("{...}");
    std::vector<Field> fields;
    if (is_struct) collect_fields(debugger, made.results, "", fields);
    debugger.execute("-var-delete " + mi_quote(made.results["name"].text));
    if (!is_struct) return std::nullopt;

    std::vector<Member> members;
    for (const auto& [name, base] : fields) {
        const std::string as_base = fmt::format("*('{}'*)&({})", base, expression);
        if (name.empty()) {
            members.push_back({'<' + base + '>', as_base});
        } else if (!base.empty() && std::ranges::count(fields, name, &Field::name) > 1) {
            members.push_back({fmt::format("{}::{}", base, name), fmt::format("({}).{}", as_base, name)});
        } else {
            members.push_back({name, fmt::format("({}).{}", expression, name)});
        }
    }
    return members;
}

}  // namespace pycudadbg::gdb
