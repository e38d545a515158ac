#include "gdb/values/small_floats.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/array/element.hpp"
#include "core/util/text.hpp"
#include "gdb/values/spans.hpp"
#include "gdb/values/value_text.hpp"

namespace pycudadbg::gdb {
namespace {

constexpr int most_members = 200;

// CUDA's types keep their bits in __x, and PyTorch's in x.
bool may_hold_small_float(std::string_view text) {
    return core::contains(text, "__x = ") || core::contains(text, "{x = ");
}

// Goes through the text beside the debugger's variable objects, which know the type of each part.
class TypedWalk {
public:
    explicit TypedWalk(MiClient& debugger) : debugger_(debugger) {}

    std::string value(const MiValue& variable, std::string_view text) {
        const std::size_t open = find_unquoted(text, "{");
        const std::size_t close = open == std::string_view::npos ? open : closing_brace(text, open);
        if (close == std::string_view::npos || !may_hold_small_float(text)) return std::string(text);
        const std::string_view group = text.substr(open, close - open + 1);
        const auto shown = number(variable, group);
        return fmt::format("{}{}{}", text.substr(0, open), shown ? *shown : members(variable, group),
                           text.substr(close + 1));
    }

private:
    std::optional<std::string> number(const MiValue& variable, std::string_view group) {
        const auto members = members_of(group);
        const auto [name, digits] = split_member(members.front());
        // A char is shown with its letter after it.
        const auto bits = core::parse_number<std::uint16_t>(core::split_word(digits).first);
        if (members.size() != 1 || (name != "__x" && name != "x") || !bits) return std::nullopt;
        const core::ElementType type = element_type(variable);
        if (!type.is_small_float() || type.size > sizeof *bits) return std::nullopt;
        return core::element_text(type, reinterpret_cast<const char*>(&*bits));
    }

    std::string members(const MiValue& variable, std::string_view group) {
        const Parts& parts = parts_of(variable);
        std::vector<std::string> shown;
        std::size_t unnamed = 0;
        for (const std::string_view member : members_of(group)) {
            const auto [name, text] = split_member(member);
            const MiValue* part = parts.find(name, name.empty() ? unnamed++ : 0);
            const std::string_view label = member.substr(0, member.size() - text.size());
            shown.push_back(part == nullptr ? std::string(member) : std::string(label) + value(*part, text));
        }
        return '{' + core::join(shown, ", ") + '}';
    }

    struct Parts {
        std::vector<MiValue> children;
        bool is_map = false;

        // `position` counts the members that have no name: elements, or a struct's anonymous parts.
        [[nodiscard]] const MiValue* find(std::string_view name, std::size_t position) const {
            if (children.empty()) return nullptr;
            if (is_map) return children.size() > 1 ? &children[1] : nullptr;  // The first value.
            const std::string& first = children.front()["exp"].text;
            if (name.empty() && (first == "0" || first == "[0]")) return &children.front();
            if (name.starts_with('<')) name = name.substr(1, name.size() - 2);  // A base class.
            for (const MiValue& child : children) {
                const std::string& label = child["exp"].text;
                if (name.empty() ? label.starts_with("<anonymous") && position-- == 0 : label == name) return &child;
            }
            return nullptr;
        }
    };

    // A class's members are grouped under "public" and the like, which have no type.
    const Parts& parts_of(const MiValue& variable) {
        const auto [known, is_new] = parts_.try_emplace(variable["name"].text);
        Parts& parts = known->second;
        if (!is_new) return parts;
        const bool is_array = variable["type"].text.ends_with(']');
        const Reply reply = debugger_.try_execute(
            fmt::format("-var-list-children {} 0 {}", mi_quote(known->first), is_array ? 1 : most_members));
        parts.is_map = reply.results["displayhint"].text == "map";
        for (const MiValue& child : reply.results["children"].items) {
            if (child["type"].empty()) {
                std::ranges::copy(parts_of(child).children, std::back_inserter(parts.children));
            } else {
                parts.children.push_back(child);
            }
        }
        return parts;
    }

    // Typedefs are resolved through the part's own expression. One that a pretty-printer made has none.
    const core::ElementType& element_type(const MiValue& variable) {
        const auto [known, is_new] = types_.try_emplace(variable["name"].text);
        if (!is_new) return known->second;
        const Reply path = debugger_.try_execute("-var-info-path-expression " + mi_quote(known->first));
        std::string type = path.error ? "" : type_of(debugger_, path.results["path_expr"].text);
        if (type.empty()) type = type_of(debugger_, variable["type"].text);
        return known->second = core::element_type_named(without_qualifiers(type));
    }

    MiClient& debugger_;
    std::map<std::string, Parts> parts_;  // By the name of the variable object.
    std::map<std::string, core::ElementType> types_;
};

}  // namespace

std::string with_small_floats(MiClient& debugger, const std::string& expression, std::string_view text) {
    if (!may_hold_small_float(text)) return std::string(text);
    const Reply created = debugger.try_execute("-var-create - * " + mi_quote(expression));
    if (created.error) return std::string(text);
    std::string shown = TypedWalk(debugger).value(created.results, text);
    debugger.try_execute("-var-delete " + mi_quote(created.results["name"].text));
    return shown;
}

}  // namespace pycudadbg::gdb
