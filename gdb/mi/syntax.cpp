#include "gdb/mi/syntax.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/util/text.hpp"

namespace pycudadbg::gdb {
namespace {

constexpr int deepest_nesting = 100;

class LineParser {
public:
    explicit LineParser(std::string_view line) : rest_(line) {}

    std::optional<MiRecord> record() {
        MiRecord record;
        record.has_token = !take_until(rest_.find_first_not_of("0123456789")).empty();
        if (rest_.empty()) return std::nullopt;
        const char mark = take_until(1).front();

        if (mark == '~' || mark == '@' || mark == '&') {
            record.kind = mark == '&' ? MiRecord::Kind::log : MiRecord::Kind::console;
            return string(record.text) && rest_.empty() ? std::optional(record) : std::nullopt;
        }
        if (mark != '^' && mark != '*' && mark != '=' && mark != '+') return std::nullopt;
        record.kind = MiRecord::Kind::notification;
        if (mark == '^') record.kind = MiRecord::Kind::result;
        if (mark == '*') record.kind = MiRecord::Kind::execution;
        record.text = take_until(rest_.find_first_not_of("abcdefghijklmnopqrstuvwxyz-"));
        while (take(',')) {
            if (!item(record.results.items.emplace_back(), 0)) return std::nullopt;
        }
        if (record.text.empty() || !rest_.empty()) return std::nullopt;
        return record;
    }

private:
    std::string_view take_until(std::size_t end) {
        const auto taken = rest_.substr(0, end);
        rest_.remove_prefix(taken.size());
        return taken;
    }

    bool take(char expected) { return rest_.starts_with(expected) && !take_until(1).empty(); }

    bool string(std::string& text) {
        if (!take('"')) return false;
        std::size_t end = 0;
        while (end < rest_.size() && rest_[end] != '"') end += rest_[end] == '\\' ? 2 : 1;
        text = core::c_unescape(take_until(end));
        return take('"');
    }

    // The grammar is applied loosely, as gdb has not always kept to it: any item may lack its name.
    bool item(MiValue& value, int depth) {
        value.name = take_until(rest_.find_first_of("=\"{[,}]"));
        if (!value.name.empty() && !take('=')) return false;
        if (rest_.starts_with('"')) return string(value.text);

        const char closer = rest_.starts_with('{') ? '}' : ']';
        if (depth == deepest_nesting || !(take('{') || take('['))) return false;
        if (take(closer)) return true;
        do {
            if (!item(value.items.emplace_back(), depth + 1)) return false;
        } while (take(','));
        return take(closer);
    }

    std::string_view rest_;
};

void parse_line(std::string_view line, std::vector<MiRecord>& records) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (core::trim(line) == "(gdb)") return;
    if (auto record = LineParser(line).record()) {
        records.push_back(std::move(*record));
        return;
    }
    const auto result_start = line.rfind(std::string(mi_token) + '^');
    auto result =
        result_start == std::string_view::npos ? std::nullopt : LineParser(line.substr(result_start)).record();
    records.push_back({.text = std::string(result ? line.substr(0, result_start) : line) + '\n'});
    if (result) records.push_back(std::move(*result));
}

}  // namespace

const MiValue& MiValue::operator[](std::string_view key) const {
    static const MiValue missing;
    const auto found = std::ranges::find(items, key, &MiValue::name);
    return found == items.end() ? missing : *found;
}

std::optional<int> MiValue::integer() const { return core::parse_number<int>(text); }

core::Address MiValue::address() const { return {core::parse_number<std::uint64_t>(text, 16).value_or(0)}; }

std::vector<MiRecord> MiParser::feed(std::string_view bytes) {
    std::vector<MiRecord> records;
    for (auto end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
        partial_line_ += bytes.substr(0, end);
        parse_line(std::exchange(partial_line_, {}), records);
        bytes.remove_prefix(end + 1);
    }
    partial_line_ += bytes;
    return records;
}

std::span<const MiValue> places_of(const MiValue& breakpoint) {
    if (!breakpoint["locations"].empty()) return breakpoint["locations"].items;
    return {&breakpoint, 1};
}

std::string mi_quote(std::string_view text) {
    std::string quoted = "\"";
    for (const char letter : text) {
        const auto byte = static_cast<unsigned char>(letter);
        if (letter == '"' || letter == '\\') quoted += '\\';
        quoted += byte < 0x20 || byte == 0x7f ? fmt::format("\\{:03o}", byte) : std::string(1, letter);
    }
    return quoted + '"';
}

}  // namespace pycudadbg::gdb
