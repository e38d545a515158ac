// The user's breakpoints. They belong to the job, and outlive any one debugger.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "core/binary/device_module.hpp"
#include "core/util/files.hpp"

namespace pycudadbg::gdb {

struct Location {
    core::Path file{};  // Any tail of a path.
    int line = 0;
    std::string function{};
    std::string condition{};

    bool operator==(const Location&) const = default;
};

// FILE:LINE, FUNCTION or FILE:FUNCTION, then optionally ` if CONDITION`. A file that starts with ./ or
// ../ is taken from `folder`. Throws core::RequestError.
Location parse_location(std::string_view text, const core::Path& folder);

// Without the condition.
std::string describe(const Location& location);

// Python gives code that has no file a name in angle brackets.
inline bool is_python_file(const core::Path& file) {
    return file.extension() == ".py" || file.native().starts_with('<');
}

// A function's name, or a script with no extension, can be in any language.
bool may_be_python(const Location& location);

// Which of a breakpoint's hits count.
struct HitCondition {
    std::string comparison = ">=";
    int count = 1;

    [[nodiscard]] bool is_met_by(int hits) const;
    bool operator==(const HitCondition&) const = default;
};

// "5" for the fifth hit, ">= 5" and the like, or "% 5" for every fifth. Empty for all. Throws core::RequestError.
HitCondition parse_hit_condition(std::string_view text);

struct Breakpoint {
    enum class Binding { none, python, host, device };

    int number = 0;
    Location location;
    std::string command{};  // Instead of a location, for a watchpoint or catchpoint that gdb made.
    bool enabled = true;
    bool temporary = false;
    HitCondition hit_condition{};
    std::string log_message{};  // It is shown, with its {expressions} evaluated, in place of a stop.
    bool catches_throws = false;
    bool is_for_users_files = false;  // So that main.py does not mean unittest/main.py too.

    int hits = 0;
    Binding binding = Binding::none;  // Whether it has ever had code.
    std::optional<int> moved_to{};
    bool has_bad_condition = false;
    bool ignores_hits = false;
    int hits_to_ignore = 0;    // The debugger counts for itself where there is no condition.
    bool was_dropped = false;  // By --batch, when its commands ran out.

    // For a kernel whose source is in a Python file, where the debugger's own search would move on to another kernel.
    std::set<std::pair<core::Path, int>> kernel_entries{};  // The first statements of those that it names.
    std::set<std::pair<std::string, int>> device_lines{};   // Each in its file as cuda-gdb spells that.
    // Of the kernels that it names and that have no debug info, where the debugger does not find a template by its
    // name.
    std::set<std::string> kernel_symbols{};
    std::optional<core::Finding> obstacle{};  // What has been seen to keep it from stopping.

    void forget_run();
};

std::string describe(const Breakpoint& breakpoint);

// For the value of an option that must be FILE:LINE. Throws core::FatalError.
core::SourceLine parse_line(const std::string& text, std::string_view option, const core::Path& folder);

// Notes that its code is on this line, and gives the finding if that is news.
std::optional<core::Finding> move_to_line(Breakpoint& breakpoint, int line, std::string remedy);

// Which exceptions stop the program.
struct ExceptionFilters {
    bool uncaught_in_python = true;
    bool raised_in_python = false;
    bool test_failures = false;
    bool thrown_in_cpp = false;
    bool gpu_faults = true;
    // These have an effect only if they were on when the program started.
    bool cuda_errors = false;
    bool nans = false;
};

class Breakpoints {
public:
    Breakpoint& add(Breakpoint breakpoint);
    void remove(int number);
    void drop_all();
    [[nodiscard]] bool were_dropped() const { return were_dropped_; }

    [[nodiscard]] const ExceptionFilters& filters() const { return filters_; }
    void set_filters(const ExceptionFilters& filters);

    // These throw core::RequestError if there is none.
    Breakpoint& at(int number) { return breakpoints_.at(std::as_const(*this).at(number).number); }

    [[nodiscard]] const Breakpoint& at(int number) const;
    void require(const std::set<int>& numbers) const;
    // As at(), for a change that the debuggers must hear of.
    Breakpoint& edit(int number);
    // It grows with each such change.
    [[nodiscard]] int version() const { return version_; }
    [[nodiscard]] const std::map<int, Breakpoint>& all() const { return breakpoints_; }

private:
    std::map<int, Breakpoint> breakpoints_;
    ExceptionFilters filters_;
    int last_number_ = 0;
    int version_ = 0;
    bool were_dropped_ = false;
};

}  // namespace pycudadbg::gdb
