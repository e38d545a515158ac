#include "gdb/values/value_parts.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/python/object_text.hpp"
#include "core/util/text.hpp"
#include "gdb/values/value_text.hpp"

namespace pycudadbg::gdb {
namespace {

using ObjectKind = core::ObjectReader::Kind;

std::string longer_path(const Value& parent, std::string_view step) {
    return parent.path.empty() ? "" : parent.path + std::string(step);
}

ObjectKind kind_of(const Value& value, const Readers& readers) {
    const auto type = readers.python->type_of(value.python_object);
    return type ? type->kind : ObjectKind::none;
}

bool is_container(ObjectKind kind) { return kind >= ObjectKind::list && kind <= ObjectKind::frozenset; }

std::optional<core::Array> array_of(const Value& value, const Readers& readers) {
    if (value.slice) return value.slice;
    return value.python_object ? readers.python->array(value.python_object) : array_in(value.debuggers_text, readers);
}

std::int64_t readable_length(const core::Array& array, const Readers& readers) {
    return array.shape.empty() || readers.memories.holding(array) == nullptr ? 0 : array.shape.front();
}

std::vector<Value> array_parts(const Value& value, const core::Array& array, std::int64_t first, std::int64_t end,
                               const Readers& readers) {
    const auto elements = array.shape.size() == 1
                              ? core::element_texts(array, readable_memory(array, readers), first, end - first)
                              : std::nullopt;
    std::vector<Value> parts;
    for (std::int64_t index = first; index < end; ++index) {
        const std::string name = fmt::format("[{}]", index);
        Value& part = parts.emplace_back(Value{name, "<unreadable>"});
        // C++ would have to call an operator.
        if (value.debuggers_text.empty() && !array.whole) part.path = longer_path(value, name);
        if (elements) part.text = elements->at(static_cast<std::size_t>(index - first));
        if (array.shape.size() == 1) continue;
        core::Array& slice = part.slice.emplace(array);
        slice.whole.reset();
        slice.data = array.data + static_cast<std::uint64_t>(index * array.strides.front());
        slice.shape.erase(slice.shape.begin());
        slice.strides.erase(slice.strides.begin());
        part.text = core::describe(slice, readers.memories);
    }
    return parts;
}

std::vector<Value> python_parts(const Value& value, std::uint64_t first, std::uint64_t count, const Readers& readers) {
    const core::ObjectReader& reader = *readers.python;
    const ObjectKind kind = kind_of(value, readers);
    std::vector<Value> parts;
    const auto add = [&](std::string name, const std::string& step, core::Address object) {
        const bool has_path = value.debuggers_text.empty() && !step.empty();
        parts.push_back(python_value(std::move(name), has_path ? longer_path(value, step) : "", object, readers));
    };
    if (kind == ObjectKind::dict) {
        const auto entries = reader.entries(value.python_object, first + count);
        for (const auto& entry : std::span(entries).subspan(std::min<std::size_t>(first, entries.size()))) {
            const std::string key = core::describe_object(reader, readers.memories, entry.key);
            const bool is_literal = reader.kind_of(entry.key) <= ObjectKind::bytes &&
                                    !reader.type_of(entry.key)->is_subclass && !key.starts_with('<') &&
                                    !key.ends_with("...");
            add(key, is_literal ? '[' + key + ']' : "", entry.value);
        }
    } else if (is_container(kind)) {
        for (const core::Address item : reader.items(value.python_object, kind, first, count)) {
            const std::string name = fmt::format("[{}]", first + parts.size());
            add(name, kind == ObjectKind::list || kind == ObjectKind::tuple ? name : "", item);
        }
    } else {
        for (const auto& [name, object] : reader.attributes(value.python_object)) add(name, '.' + name, object);
    }
    return parts;
}

// The braces at the end of a struct's text, or of a container's.
std::string_view group_in(std::string_view text) {
    const std::size_t open = find_unquoted(text, "{");
    const bool is_last = open != std::string_view::npos && closing_brace(text, open) + 1 == text.size();
    return is_last && text.size() - open > 2 ? text.substr(open) : "";
}

bool is_followable_pointer(const Value& value) {
    const std::string& text = value.debuggers_text;
    return !value.path.empty() && leading_address(text) && text.find_first_of("\"<") == std::string::npos;
}

std::optional<Span> span_of(const Value& value, NativeValues& native) {
    const std::string_view group = group_in(value.debuggers_text);
    const bool may_be_one = value.debuggers_text.starts_with("std::vector") || core::contains(group, "_M_start") ||
                            (!group.empty() && split_member(members_of(group).front()).first.empty());
    return may_be_one && !value.path.empty() ? native.span_of(value.path) : std::nullopt;
}

Value native_part(std::string name, const std::string& path, std::string_view text, NativeValues& native,
                  const Readers& readers) {
    Value part{"", with_readable_handles(text, readers)};
    part.debuggers_text = text;
    try {
        if (!path.empty()) part = native.evaluate(path, "", readers);
    } catch (const core::RequestError& problem) {
        if (text.empty()) part.text = fmt::format("<{}>", problem.what());
    }
    part.expression = std::move(name);
    return part;
}

// Where the debugger's list of fields will not do, as for a map's entries or the result of a call.
void add_printed_members(std::vector<Value>& parts, const Value& value, std::string_view group, NativeValues& native,
                         const Readers& readers) {
    for (const auto member : members_of(group)) {
        const auto [name, text] = split_member(member);
        if (name.starts_with('<') && text.starts_with('{')) {
            // With no path, as a name may mean another's field.
            const std::size_t first = parts.size();
            add_printed_members(parts, {}, text, native, readers);
            for (Value& part : std::span(parts).subspan(first))
                part.expression.insert(0, fmt::format("{}::", name.substr(1, name.size() - 2)));
        } else if (!text.empty() && text != "<No data fields>" && !name.starts_with("_vptr")) {
            const bool is_field =
                !name.empty() && name.find_first_of("[<") == std::string_view::npos && !value.path.empty();
            parts.push_back(native_part(name.empty() ? fmt::format("[{}]", parts.size()) : std::string(name),
                                        is_field ? fmt::format("({}).{}", value.path, name) : "", text, native,
                                        readers));
        }
    }
}

std::vector<Value> native_parts(const Value& value, std::int64_t first, std::int64_t count, NativeValues& native,
                                const Readers& readers) {
    std::vector<Value> parts;
    if (const auto span = span_of(value, native)) {
        const std::string elements =
            span->first.substr(0, span->first.size() - span->shape.size() * std::string("[0]").size());
        for (std::int64_t index = first; index < std::min(first + count, span->shape.front()); ++index) {
            const std::string name = fmt::format("[{}]", index);
            parts.push_back(native_part(name, elements + name, "", native, readers));
        }
    } else if (is_followable_pointer(value)) {
        Value target = native_part('*' + value.expression, fmt::format("*({})", value.path), "", native, readers);
        if (!target.debuggers_text.starts_with('{') || !count_parts(target, native, readers).has_named)
            return {std::move(target)};
        return parts_of(target, first, count, native, readers);
    } else if (const auto fields = value.path.empty() ? std::nullopt : native.fields_of(value.path)) {
        for (const std::string& name : *fields)
            parts.push_back(native_part(name, fmt::format("({}).{}", value.path, name), "", native, readers));
    } else if (const auto group = group_in(value.debuggers_text); !group.empty()) {
        add_printed_members(parts, value, group, native, readers);
    }
    return parts;
}

}  // namespace

Value python_value(std::string name, std::string path, core::Address object, const Readers& readers) {
    return {std::move(name), core::describe_object(*readers.python, readers.memories, object), object, std::move(path)};
}

Value python_value(const std::string& expression, const core::Found& found, const Readers& readers) {
    if (const auto* object = std::get_if<core::Address>(&found))
        return python_value(expression, expression, *object, readers);
    if (const auto* part = std::get_if<core::Array>(&found))
        return {
            .expression = expression, .text = describe(*part, readers.memories), .path = expression, .slice = *part};
    return {expression, std::get<std::string>(found)};
}

PartCount count_parts(const Value& value, NativeValues& native, const Readers& readers) {
    if (const auto array = array_of(value, readers)) return {false, readable_length(*array, readers)};
    if (value.python_object) {
        const ObjectKind kind = kind_of(value, readers);
        if (is_container(kind))
            return {false, static_cast<std::int64_t>(readers.python->length(value.python_object, kind))};
        return {(kind == ObjectKind::other || kind == ObjectKind::module) &&
                !readers.python->attributes(value.python_object).empty()};
    }
    if (const auto span = span_of(value, native)) return {false, std::max<std::int64_t>(span->shape.front(), 0)};
    return {is_followable_pointer(value) || (!group_in(value.debuggers_text).empty() && !group_in(value.text).empty())};
}

std::vector<Value> parts_of(const Value& value, std::int64_t first, std::int64_t count, NativeValues& native,
                            const Readers& readers) {
    if (const auto array = array_of(value, readers))
        return array_parts(value, *array, first, std::min(first + count, readable_length(*array, readers)), readers);
    if (value.python_object)
        return python_parts(value, static_cast<std::uint64_t>(first), static_cast<std::uint64_t>(count), readers);

    std::vector<Value> parts;
    native.with_fence([&] { parts = native_parts(value, first, count, native, readers); });
    return parts;
}

}  // namespace pycudadbg::gdb
