#include "core/python/expressions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "core/array/subscript.hpp"
#include "core/python/members.hpp"
#include "core/util/finding.hpp"
#include "core/util/refusals.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr int deepest_nesting = 32;

struct Elements {
    Array array;
    bool is_tensor = false;
};
// A shape, or strides.
struct Numbers {
    std::vector<std::int64_t> items;
    bool is_torch_size = false;
};
// What can only be shown.
struct Shown {
    std::string text;
};
using Term = std::variant<Address, Key, Elements, Numbers, Shown>;

std::string tuple_text(const Numbers& numbers) {
    const std::string items = join(numbers.items, ", ");
    if (numbers.is_torch_size) return fmt::format("torch.Size([{}])", items);
    return fmt::format("({}{})", items, numbers.items.size() == 1 ? "," : "");
}

std::string device_text(std::string_view device) {
    const auto parts = split(device, ':');
    return fmt::format("device(type='{}'{})", parts.front(),
                       parts.size() > 1 ? fmt::format(", index={}", parts[1]) : "");
}

std::optional<Term> array_attribute(const Elements& elements, std::string_view name) {
    const auto& [array, is_tensor] = elements;
    if (name == "shape") return Numbers{array.shape, is_tensor};
    if (name == "ndim") return Key(std::ssize(array.shape));
    if (name == "dtype" && array.element.is_known() && !array.encoding.is_big_endian)
        return Shown{is_tensor ? "torch." + array.element.name : fmt::format("dtype('{}')", array.element.name)};
    if (name == "device" && is_tensor) return Shown{device_text(array.device)};
    if (name == "size" && !is_tensor) return Key(array.count());
    if (name == "strides" && !is_tensor) return Numbers{array.strides};
    return std::nullopt;
}

std::optional<Term> tensor_method(const Array& array, std::string_view name, const std::optional<std::int64_t>& axis) {
    if (name == "size" || name == "stride") {
        const Numbers all = name == "size" ? Numbers{array.shape, true} : Numbers{strides_in_elements(array)};
        return axis ? Term(Key(all.items[axis_numbered(array, *axis)])) : all;
    }
    if (axis) return std::nullopt;
    if (name == "dim") return Key(std::ssize(array.shape));
    if (name == "numel") return Key(array.count());
    if (name == "data_ptr" && array.count() > 0 && array.why_withheld.empty())
        return Key(static_cast<std::int64_t>(array.data.value));
    return std::nullopt;
}

class Evaluator {
public:
    Evaluator(std::string_view expression, const VariableFinder& find_variable, const ObjectReader& reader,
              const Memories& memories)
        : whole_(expression), rest_(expression), find_variable_(find_variable), reader_(reader), memories_(memories) {}

    Found evaluate() {
        Term term = read_term();
        if (!trim(rest_).empty()) throw needs_code();
        if (const auto* object = std::get_if<Address>(&term)) return *object;
        if (const auto* numbers = std::get_if<Numbers>(&term)) return tuple_text(*numbers);
        if (const auto* shown = std::get_if<Shown>(&term)) return shown->text;
        if (const auto* part = std::get_if<Elements>(&term))
            return part->is_tensor || !part->array.shape.empty() ? Found(part->array)
                                                                 : only_element(part->array, memories_);
        return std::to_string(integer(term));
    }

private:
    Term read_term() {
        if (++depth_ > deepest_nesting) throw needs_code();
        Term term = read_atom();
        for (bool is_attribute = false; (is_attribute = take(".")) || take("[");)
            term = is_attribute ? read_member(term) : read_subscript(term);
        --depth_;
        return term;
    }

    Term read_atom() {
        for (const std::string_view quote : {"'", "\""}) {
            if (!take(quote)) continue;
            const std::string_view text = rest_.substr(0, rest_.find(quote));
            rest_.remove_prefix(text.size());
            if (contains(text, "\\") || !take(quote)) throw needs_code();
            return Key(std::string(text));
        }
        const bool is_negative = take("-");
        const std::string_view word = take_word();
        if (const auto number = parse_number<std::int64_t>(word)) return Key(is_negative ? -*number : *number);
        if (is_negative || word.empty() || std::isdigit(static_cast<unsigned char>(word.front())) != 0)
            throw needs_code();
        if (!take("(")) return present(find_variable_(word));
        if (word != "len" || find_variable_(word)) throw needs_code();
        const std::int64_t count = length(read_term());
        expect(")");
        return Key(count);
    }

    Term read_member(const Term& owner) {
        const std::string_view name = take_word();
        const auto array = elements(owner);
        if (take("(")) return read_call(required(array), name);
        if (auto known = array ? array_attribute(*array, name) : std::nullopt) return *known;
        return present(required(attribute_of(reader_, object(owner), name)));
    }

    Term read_call(const Elements& owner, std::string_view method) {
        const auto argument = read_integer_unless_at(")");
        expect(")");
        if (method == "item" && !argument) return Shown{only_element(owner.array, memories_)};
        return required(owner.is_tensor ? tensor_method(owner.array, method, argument) : std::nullopt);
    }

    Term read_subscript(const Term& container) {
        if (auto array = elements(container)) return read_indices(std::move(*array));
        const Term index = read_term();
        expect("]");
        const auto* numbers = std::get_if<Numbers>(&container);
        if (numbers == nullptr) return present(required(item_of(reader_, object(container), key(index))));
        return Key(numbers->items[axis_numbered({.element = {}, .shape = numbers->items, .strides = {}, .data = {}},
                                                integer(index))]);
    }

    std::optional<std::int64_t> read_integer_unless_at(std::string_view marks) {
        const bool is_absent = is_next("") && rest_.find_first_of(marks) == 0;
        if (is_absent) return std::nullopt;
        return integer(read_term());
    }

    Term read_indices(Elements part) {
        std::size_t axis = 0;
        do {
            const auto start = read_integer_unless_at(":,]");
            part.array = take(":") ? sliced(part.array, axis++, start, read_integer_unless_at(":,]"))
                                   : at_index(part.array, axis, required(start));
        } while (take(","));
        expect("]");
        return part;
    }

    // A subclass may give any of it another meaning.
    [[nodiscard]] std::optional<Elements> elements(const Term& term) const {
        if (const auto* part = std::get_if<Elements>(&term)) return *part;
        const auto* address = std::get_if<Address>(&term);
        const auto type = address != nullptr ? reader_.type_of(*address) : std::nullopt;
        if (!type) return std::nullopt;
        const bool is_tensor = type->kind == ObjectReader::Kind::tensor;
        const bool is_plain = is_tensor ? type->name == "Tensor" || type->name == "Parameter" : !type->is_subclass;
        auto array = is_plain ? reader_.array(*address) : std::nullopt;
        return array ? std::optional(Elements{std::move(*array), is_tensor}) : std::nullopt;
    }

    [[nodiscard]] std::int64_t length(const Term& term) const {
        if (const auto array = elements(term)) return array->array.shape[axis_numbered(array->array, 0)];
        if (const auto* numbers = std::get_if<Numbers>(&term)) return std::ssize(numbers->items);
        return required(length_of(reader_, object(term)));
    }

    template <class Kind>
    [[nodiscard]] Kind only(const auto& variant) const {
        if (const auto* wanted = std::get_if<Kind>(&variant)) return *wanted;
        throw needs_code();
    }
    [[nodiscard]] Address object(const Term& term) const { return only<Address>(term); }
    [[nodiscard]] std::int64_t integer(const Term& term) const { return only<std::int64_t>(key(term)); }
    [[nodiscard]] Key key(const Term& term) const {
        return std::holds_alternative<Key>(term) ? std::get<Key>(term) : required(as_key(reader_, object(term)));
    }

    template <class T>
    [[nodiscard]] T required(std::optional<T> value) const {
        if (!value) throw needs_code();
        return std::move(*value);
    }

    [[nodiscard]] Address present(Address object) const {
        if (object) return object;
        if (contains(rest_, "(")) throw needs_code();
        const std::string_view so_far = whole_.substr(0, static_cast<std::size_t>(rest_.data() - whole_.data()));
        throw unreadable_value(
            fmt::format("`{}` is not in memory", trim(so_far)),
            "`info locals` lists the variables; a property can be evaluated only where Python can run");
    }

    [[nodiscard]] RequestError needs_code() const {
        return RequestError(error(
            "python.not-running",
            fmt::format("`{}` cannot be evaluated, as no Python code can run at this stop", whole_),
            "a variable can be read, with any `.attribute` or `[index]`, and so can `len()`, a shape and a dtype; "
            "for more, stop in Python, as `next` does in a Python frame"));
    }

    bool is_next(std::string_view mark) {
        rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
        return rest_.starts_with(mark);
    }

    bool take(std::string_view mark) {
        if (!is_next(mark)) return false;
        rest_.remove_prefix(mark.size());
        return true;
    }

    void expect(std::string_view mark) {
        if (!take(mark)) throw needs_code();
    }

    std::string_view take_word() {
        is_next("");
        const auto* end = std::ranges::find_if_not(
            rest_, [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_' || letter >= 0x80; });
        const std::string_view word(rest_.begin(), end);
        rest_.remove_prefix(word.size());
        return word;
    }

    std::string_view whole_;
    std::string_view rest_;
    const VariableFinder& find_variable_;
    const ObjectReader& reader_;
    const Memories& memories_;
    int depth_ = 0;
};

}  // namespace

Found evaluate_in_memory(std::string_view expression, const VariableFinder& find_variable, const ObjectReader& reader,
                         const Memories& memories) {
    return Evaluator(expression, find_variable, reader, memories).evaluate();
}

}  // namespace pycudadbg::core
