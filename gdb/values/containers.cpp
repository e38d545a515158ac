#include "gdb/values/containers.hpp"

#include <fmt/core.h>

#include <vector>

#include "core/util/text.hpp"
#include "gdb/values/value_text.hpp"

namespace pycudadbg::gdb {
namespace {

// The same limit as gdb's own. An uninitialised container can claim any size.
constexpr std::int64_t most_elements = 200;

bool has_container(std::string_view raw) {
    return core::contains(raw, "_M_dataplus") || core::contains(raw, "_M_start");
}

class Rewriter {
public:
    explicit Rewriter(const Evaluator& evaluate) : evaluate_(evaluate) {}

    std::string value(const std::string& expression, std::string_view raw) {
        if (!has_container(raw) || !raw.starts_with('{') || !raw.ends_with('}')) return std::string(raw);
        if (auto text = string(expression)) return *text;
        if (auto text = vector(expression)) return *text;
        return aggregate(expression, raw);
    }

private:
    std::optional<std::int64_t> integer(const std::string& expression) {
        return core::parse_number<std::int64_t>(evaluate_(expression).value_or(""));
    }

    std::optional<std::string> string(const std::string& object) {
        const std::string characters = object + "._M_dataplus._M_p";
        const auto pointer = evaluate_(characters);
        if (!pointer) return std::nullopt;
        // The old ABI keeps no length here, but its text ends in a NUL.
        const auto length = integer(object + "._M_string_length");
        if (!length) return pointer->substr(std::min(pointer->find_first_of("\"<"), pointer->size()));
        if (*length == 0) return "\"\"";
        const auto text = evaluate_(fmt::format("*{}@{}", characters, std::min(*length, most_elements)));
        return text ? *text + (*length > most_elements ? "..." : "") : "<unreadable string>";
    }

    std::optional<std::string> vector(const std::string& object) {
        const std::string start = object + "._M_impl._M_start";
        const auto distance_to = [&](std::string_view end) {
            // The casts fail for the iterators of a deque or a vector<bool>, which are left as they are.
            return integer(
                fmt::format("((long){}._M_impl.{} - (long){}) / (long)sizeof(*{})", object, end, start, start));
        };
        const auto length = distance_to("_M_finish");
        const auto capacity = distance_to("_M_end_of_storage");
        if (!length || !capacity) return std::nullopt;

        const std::string heading = fmt::format("std::vector of length {}, capacity {}", *length, *capacity);
        if (*length <= 0) return heading;
        std::vector<std::string> elements;
        for (std::int64_t i = 0; i < *length; ++i) {
            const std::string element = fmt::format("{}[{}]", start, i);
            const auto raw = --budget_ >= 0 ? evaluate_(element) : std::nullopt;
            elements.push_back(raw ? value(element, *raw) : "...");
            if (!raw) break;
        }
        return fmt::format("{} = {{{}}}", heading, core::join(elements, ", "));
    }

    std::string aggregate(const std::string& object, std::string_view raw) {
        std::vector<std::string> members;
        for (const auto member : members_of(raw)) {
            const auto [name, text] = split_member(member);
            if (name.empty()) {
                members.push_back(value(fmt::format("{}[{}]", object, members.size()), text));
                continue;
            }
            const bool is_base_class = name.starts_with('<');
            const std::string path = is_base_class ? object : fmt::format("{}.{}", object, name);
            members.push_back(fmt::format("{} = {}", name, value(path, text)));
        }
        return fmt::format("{{{}}}", core::join(members, ", "));
    }

    const Evaluator& evaluate_;
    std::int64_t budget_ = most_elements;
};

}  // namespace

std::string with_readable_containers(const std::string& expression, std::string_view raw, const Evaluator& evaluate) {
    return Rewriter(evaluate).value('(' + expression + ')', raw);
}

}  // namespace pycudadbg::gdb
