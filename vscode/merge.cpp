#include "vscode/merge.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace pycudadbg::vscode {
namespace {

// The order of keys is not a difference.
bool is_same(const Json& one, const Json& other) { return nlohmann::json(one) == nlohmann::json(other); }

std::optional<std::size_t> index_of(const Json& item, const Json& list) {
    for (std::size_t index = 0; index < list.size(); ++index) {
        if (is_same(list[index], item)) return index;
    }
    return std::nullopt;
}

Json member_of(const Json& object, const std::string& key) {
    return object.is_object() && object.contains(key) ? object[key] : Json();
}

// In all of this, null stands for a value that is absent.
class Merger {
public:
    explicit Merger(Document& document) : document_(document) {}

    void update(const Route& route, const Json& written, const Json& wanted) {
        if (is_same(written, wanted)) return;
        const Json present = document_.value(route);
        if (present.is_object() && (wanted.is_object() || !is_same(present, written)))
            return update_members(route, written, wanted);
        if (!is_same(present, written)) {
            // The order of arguments matters, so once the user has changed them they are all theirs.
            const bool is_arguments =
                route.back() == Route::value_type("args") || route.back() == Route::value_type("pythonArgs");
            if (present.is_array() && !is_arguments) update_items(route, written, wanted);
        } else if (wanted.is_null()) {
            document_.remove(route);
        } else {
            document_.set(route, wanted);
        }
    }

private:
    void update_members(const Route& route, const Json& written, const Json& wanted) {
        Json keys = wanted.is_object() ? wanted : Json::object();
        if (written.is_object()) keys.update(written);
        for (const auto& member : keys.items())
            update(route / member.key(), member_of(written, member.key()), member_of(wanted, member.key()));
    }

    // For lists of commands or variables to which the user has added their own.
    void update_items(const Route& route, const Json& written, const Json& wanted) {
        for (const Json& item : wanted) {
            if (!index_of(item, written) && !index_of(item, document_.value(route))) {
                const auto outdated = first_outdated(route, written, wanted);
                document_.set(route / outdated.value_or(document_.find(route)->children.size()), item);
            }
        }
        while (const auto outdated = first_outdated(route, written, wanted)) document_.remove(route / *outdated);
    }

    [[nodiscard]] std::optional<std::size_t> first_outdated(const Route& route, const Json& written,
                                                            const Json& wanted) const {
        for (const Json& item : written) {
            if (const auto index = index_of(item, document_.value(route)); index && !index_of(item, wanted))
                return index;
        }
        return std::nullopt;
    }

    Document& document_;
};

void require_list(Document& document, const List& list) {
    const Node& root = *document.find({});
    const Node* found = document.find({list.key});
    if (found == nullptr && (document.find({"request"}) != nullptr || document.find({"label"}) != nullptr)) {
        throw document.wrong_shape(
            root, fmt::format(R"(this is one bare entry, which belongs in {{"{}": [...]}})", list.key));
    }
    if (found == nullptr) {
        if (!list.version.empty() && document.find({"version"}) == nullptr) document.set({"version"}, list.version);
        return document.set({list.key}, Json::array());
    }
    if (found->kind != Node::Kind::array)
        throw document.wrong_shape(*found, fmt::format("`{}` should be a list, in square brackets", list.key));
    if (std::ranges::count(root.children, list.key, &Node::key) > 1)
        throw document.wrong_shape(*found, fmt::format("`{}` is given twice", list.key));
}

std::string lowered(const Json& name) {
    std::string text = name.is_string() ? name.get<std::string>() : "";
    std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
    return text;
}

// With no record of what we wrote, as in a colleague's checkout, all that works is taken for the user's.
Json guess_written(const Json& present, const Json& wanted,
                   const std::function<bool(const Json&)>& names_missing_program) {
    Json guess = Json::object();
    for (const auto& member : wanted.items()) {
        const Json theirs = member_of(present, member.key());
        if (!theirs.is_null()) guess[member.key()] = names_missing_program(theirs) ? theirs : member.value();
    }
    return guess;
}

}  // namespace

void merge(Document& document, const List& list, const Json& written, const Json& wanted,
           const std::function<bool(const Json&)>& names_missing_program) {
    require_list(document, list);
    const auto name_of = [&](const Json& entry) {
        return list.name_key.empty() ? entry : member_of(entry, list.name_key);
    };
    const auto named_like = [&](const Json& entry, const Json& entries) {
        return *std::find_if(entries.begin(), entries.end(),
                             [&](const Json& each) { return name_of(each) == name_of(entry); });
    };
    const auto has_like = [&](const Json& entry, const Json& entries) {
        return std::any_of(entries.begin(), entries.end(),
                           [&](const Json& each) { return name_of(each) == name_of(entry); });
    };
    // The place for a new one if there is none. The names of extensions ignore case.
    const auto route_to = [&](const Json& entry) {
        std::size_t index = 0;
        for (; document.find({list.key, index}) != nullptr; ++index) {
            const Json name =
                document.value(list.name_key.empty() ? Route{list.key, index} : Route{list.key, index, list.name_key});
            if (lowered(name) == lowered(name_of(entry))) break;
        }
        return Route{list.key, index};
    };

    for (const Json& entry : wanted) {
        const Route route = route_to(entry);
        if (document.find(route) == nullptr) {
            document.set(route, entry);
        } else if (entry.is_object()) {
            Merger(document).update(route,
                                    has_like(entry, written)
                                        ? named_like(entry, written)
                                        : guess_written(document.value(route), entry, names_missing_program),
                                    entry);
        }
    }
    for (const Json& entry : written) {
        const Route route = route_to(entry);
        if (entry.is_object() && !has_like(entry, wanted) && is_same(document.value(route), entry) &&
            !document.has_comment_inside(route))
            document.remove(route);
    }
}

}  // namespace pycudadbg::vscode
