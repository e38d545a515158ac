#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "core/binary/library.hpp"
#include "core/stack/user_code.hpp"
#include "gdb/breakpoints.hpp"
#include "gdb/debugger.hpp"

namespace pycudadbg::gdb {

// Keeps one debugger's breakpoints equal to the job's, and records in those what became of them.
class Bindings {
public:
    Bindings(Debugger& debugger, Breakpoints& breakpoints, const core::Libraries& libraries, core::UserCode& user_code,
             core::FindingSink report)
        : debugger_(debugger),
          breakpoints_(breakpoints),
          libraries_(libraries),
          user_code_(user_code),
          report_(std::move(report)) {}

    // Call it after a change to the breakpoints or to the symbols.
    void catch_up();

    // Takes in a description of one of the debugger's breakpoints.
    void observe(const MiValue& description);

    // Makes one that the debugger made at the user's command, such as a watchpoint, the job's.
    const Breakpoint& adopt(const MiValue& description, std::string_view command);

    // The debugger has deleted one at the user's command. Gives what it was.
    std::optional<Breakpoint> forget(int debugger_number);

    // Counts the stop as a hit, and gives the breakpoint. Nothing if only stand-ins were hit.
    std::optional<int> take_hit(int debugger_number, const MiValue& frame);

    // The same for a hit that does not count.
    std::optional<int> pass_hit(int debugger_number);

    void ignore(int number, int count);

private:
    // One of the debugger's breakpoints, as the debugger has it.
    struct Made {
        int number = 0;
        bool enabled = true;
        std::string condition{};
        int times = 0;
        bool has_places = false;
    };
    using Bound = std::vector<Made>;  // Two, if host and device code spell the file differently.

    Bound insert(const Location& location);
    bool update(Bound& bound, const Breakpoint& breakpoint);
    void remove(const Bound& bound);
    void observe_all();
    Made& made_for(const Breakpoint& owner, int debugger_number);
    [[nodiscard]] Breakpoint* owner_of(int debugger_number);
    [[nodiscard]] bool is_stand_in(const Breakpoint& breakpoint, const MiValue& place) const;
    void note_move(Breakpoint& breakpoint, const MiValue& place);
    void note_bad_condition(Breakpoint& breakpoint);

    Debugger& debugger_;
    Breakpoints& breakpoints_;
    const core::Libraries& libraries_;
    core::UserCode& user_code_;
    core::FindingSink report_;

    std::map<int, Bound> bound_;
    std::set<int> just_hit_;  // A stop names only one of the breakpoints at its address.
};

}  // namespace pycudadbg::gdb
