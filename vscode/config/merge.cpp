#include "vscode/config/merge.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/util/text.hpp"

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

// The order of arguments matters, so once the user has changed them they are all theirs.
bool holds_arguments(const std::string& key) { return key == "args" || key == "pythonArgs"; }

// debugpy takes only one of these.
bool names_subject(const std::string& key) { return key == "program" || key == "module" || key == "code"; }

// Two items that set the same variable are versions of one another.
Json identity_of(const Json& item) {
    if (Json name = member_of(item, "name"); !name.is_null()) return name;
    const std::string command = item.is_string() ? item.get<std::string>() : "";
    return command.starts_with("set environment ") ? Json(command.substr(0, command.find('='))) : item;
}

// A three-way merge of one entry. In all of it, null stands for a value that is absent.
class Merger {
public:
    explicit Merger(Document& document) : document_(document) {}

    void update_members(const Route& route, const Json& written, const Json& wanted) {
        Json keys = wanted.is_object() ? wanted : Json::object();
        if (written.is_object()) keys.update(written);
        bool is_subject_edited = false;
        for (const char* key : {"program", "module", "code"}) {
            is_subject_edited = is_subject_edited || !is_same(document_.value(route / key), member_of(written, key));
        }
        for (const auto& member : keys.items()) {
            const std::string& key = member.key();
            const Json ours = member_of(wanted, key);
            if (is_same(member_of(written, key), ours) || is_same(document_.value(route / key), ours)) continue;
            if ((names_subject(key) && is_subject_edited) || !update(route / key, member_of(written, key), ours))
                kept.push_back(key);
        }
    }

    // Keys whose values we would have changed, but the user had.
    std::vector<std::string> kept;

private:
    bool update(const Route& route, const Json& written, const Json& wanted) {
        const Json present = document_.value(route);
        if (present.is_object() && wanted.is_object()) {
            update_members(route, written, wanted);
        } else if (present.is_array() && wanted.is_array() && !holds_arguments(std::get<std::string>(route.back()))) {
            return update_items(route, written, wanted);
        } else if (!is_same(present, written)) {
            return false;
        } else if (!wanted.is_null()) {
            document_.set(route, wanted);
        } else if (document_.has_comment_inside(route)) {
            document_.set(route, present.is_array() ? Json::array() : Json::object());
        } else {
            document_.remove(route);
        }
        return true;
    }

    // For lists of commands or variables, to which the user may have added their own.
    bool update_items(const Route& route, const Json& written, const Json& wanted) {
        bool is_whole = true;
        for (const Json& item : wanted) {
            const Json present = document_.value(route);
            if (index_of(item, written) || index_of(item, present)) continue;
            std::size_t index = 0;
            while (index < present.size() && identity_of(present[index]) != identity_of(item)) ++index;
            const bool is_edited = index < present.size() && !index_of(present[index], written);
            if (!is_edited) document_.set(route / index, item);
            is_whole = is_whole && !is_edited;
        }
        for (const Json& item : written) {
            const auto index = index_of(item, document_.value(route));
            if (!index || index_of(item, wanted)) continue;
            const bool has_comment = document_.has_comment_inside(route / *index);
            if (!has_comment) document_.remove(route / *index);
            is_whole = is_whole && !has_comment;
        }
        return is_whole;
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

// With no record of what we wrote, as in a colleague's checkout, only what is for another machine is taken for ours.
Json guess_written(const Json& present, const std::function<bool(const Json&)>& is_outdated) {
    Json guess = Json::object();
    for (const auto& member : present.items()) {
        const Json& value = member.value();
        if (value.is_object()) {
            guess[member.key()] = guess_written(value, is_outdated);
        } else if (value.is_array() && !holds_arguments(member.key())) {
            std::copy_if(value.begin(), value.end(), std::back_inserter(guess[member.key()] = Json::array()),
                         is_outdated);
        } else if (is_outdated(value)) {
            guess[member.key()] = value;
        }
    }
    return guess;
}

}  // namespace

std::vector<std::string> merge(Document& document, const List& list, const Json& written, const Json& wanted,
                               const std::function<bool(const Json&)>& is_outdated) {
    require_list(document, list);
    const auto name_of = [&](const Json& entry) {
        return list.name_key.empty() ? entry : member_of(entry, list.name_key);
    };
    const auto namesake = [&](const Json& entry, const Json& entries) -> const Json* {
        const auto found = std::find_if(entries.begin(), entries.end(),
                                        [&](const Json& each) { return name_of(each) == name_of(entry); });
        return found == entries.end() ? nullptr : &*found;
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

    std::vector<std::string> kept;
    for (const Json& entry : wanted) {
        const Route route = route_to(entry);
        if (document.find(route) == nullptr) document.set(route, entry);
        if (!entry.is_object()) continue;
        Merger merger(document);
        const Json* last = namesake(entry, written);
        merger.update_members(route, last != nullptr ? *last : guess_written(document.value(route), is_outdated),
                              entry);
        if (!merger.kept.empty())
            kept.push_back(fmt::format("`{}` in {}", core::join(merger.kept, "`, `"), name_of(entry).dump()));
    }
    for (const Json& entry : written) {
        const Route route = route_to(entry);
        if (entry.is_object() && namesake(entry, wanted) == nullptr && is_same(document.value(route), entry) &&
            !document.has_comment_inside(route))
            document.remove(route);
    }
    return kept;
}

}  // namespace pycudadbg::vscode
