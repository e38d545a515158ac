// GDB/MI as text: a parser and a quoter, with no I/O.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/util/ids.hpp"

namespace pycudadbg::gdb {

// A string, a tuple or a list. Whatever is missing reads as empty, so lookups can be chained.
struct MiValue {
    std::string name{};  // Empty in a list of bare values.
    std::string text{};
    std::vector<MiValue> items{};

    const MiValue& operator[](std::string_view key) const;
    [[nodiscard]] bool empty() const { return text.empty() && items.empty(); }
    [[nodiscard]] std::optional<int> integer() const;
    [[nodiscard]] core::Address address() const;
    bool operator==(const MiValue&) const = default;
};

// MI lists a breakpoint's places apart only when there are several, or one that is special.
std::span<const MiValue> places_of(const MiValue& breakpoint);

struct MiRecord {
    enum class Kind {
        result,        // ^done, ^running, ^error
        execution,     // *stopped, *running
        notification,  // =breakpoint-modified
        console,       // ~"what a command prints"
        log,           // &"a warning"
        stray,         // Not MI: the debugger's stderr, or a shell command's output.
    };

    Kind kind = Kind::stray;
    bool has_token = false;
    std::string text{};  // The class, as "done" or "stopped", or the stream's text.
    MiValue results{};

    bool operator==(const MiRecord&) const = default;
};

class MiParser {
public:
    // The records that these bytes complete. Prompts are dropped.
    std::vector<MiRecord> feed(std::string_view bytes);

private:
    std::string partial_line_;
};

// Starts every command, and so its result, which can then be found after output with no line end.
inline constexpr std::string_view mi_token = "7315";

// One MI argument, whatever the text holds.
std::string mi_quote(std::string_view text);

}  // namespace pycudadbg::gdb
