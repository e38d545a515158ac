// The user's breakpoints. They belong to the job, and outlive any one debugger.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/files.hpp"

namespace pycudadbg::gdb {

struct Location {
    core::Path file{};  // Any tail of a path.
    int line = 0;
    std::string function{};
    std::string condition{};

    bool operator==(const Location&) const = default;
};

// FILE:LINE, FUNCTION or FILE:FUNCTION, then optionally ` if CONDITION`. A file that starts with ./ or
// ../ is taken from `folder`. Throws core::Refusal.
Location parse_location(std::string_view text, const core::Path& folder);

// Without the condition.
std::string describe(const Location& location);

struct Breakpoint {
    enum class Binding { none, host, device };

    int number = 0;
    Location location;
    std::string command{};  // Instead of a location, for a watchpoint or catchpoint that gdb made.
    bool enabled = true;
    bool temporary = false;

    int hits = 0;
    Binding binding = Binding::none;  // Whether it has ever had code.
    std::optional<int> moved_to{};
    bool has_bad_condition = false;
    bool ignores_hits = false;
    bool was_dropped = false;  // By --batch, when its commands ran out.
};

std::string describe(const Breakpoint& breakpoint);

class Breakpoints {
public:
    Breakpoint& add(Breakpoint breakpoint);
    void remove(int number);
    void drop_all();

    // Throws core::Refusal if there is none.
    Breakpoint& at(int number);

    [[nodiscard]] const std::map<int, Breakpoint>& all() const { return breakpoints_; }

private:
    std::map<int, Breakpoint> breakpoints_;
    int last_number_ = 0;
};

}  // namespace pycudadbg::gdb
