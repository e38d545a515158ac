#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "core/binary/library.hpp"
#include "core/stack/user_code.hpp"
#include "gdb/api/breakpoints.hpp"
#include "gdb/breakpoints/conditions.hpp"
#include "gdb/kernels/compiled_conditions.hpp"

namespace pycudadbg::gdb {

// Keeps one debugger's breakpoints equal to the job's, and records in those what became of them.
class BreakpointSites {
public:
    BreakpointSites(MiClient& debugger, Breakpoints& breakpoints, const core::Libraries& libraries,
                    const Symbols& symbols, core::UserCode& user_code, Conditions& conditions,
                    const CompiledConditions& compiled, core::FindingSink report)
        : debugger_(debugger),
          breakpoints_(breakpoints),
          libraries_(libraries),
          symbols_(symbols),
          user_code_(user_code),
          conditions_(conditions),
          compiled_(compiled),
          report_(std::move(report)) {}

    // Call it after a change to the breakpoints or to the symbols. It costs nothing if there was none.
    void sync();

    // For a change that neither of those shows, as when the GPU has loaded code.
    void look_again() { synced_symbols_.reset(); }
    // Takes in what the debugger has said of its breakpoints by itself.
    void observe_modified();

    // Makes one that the debugger made at the user's command, such as a watchpoint, the job's.
    const Breakpoint& adopt(const MiValue& description, std::string_view command);

    // The debugger has deleted one at the user's command. Gives what it was.
    std::optional<Breakpoint> forget(int debugger_number);

    struct Hit {
        int number = 0;
        std::string detail{};
    };

    // Counts the stop as a hit, and gives the breakpoint. Nothing if only spurious locations were hit, or a condition
    // that is ours to test is false. The debugger must have the frame that stopped selected.
    std::optional<Hit> take_hit(int debugger_number, const CodePlace& place);

    // The same for a thread that has met a compiled condition.
    bool take_compiled_hit(int number, const CodePlace& place);

    // For one that the next debugger will have again.
    void take_back_hit(int number) { --breakpoints_.at(number).hits; }

    // The same for a hit that does not count.
    std::optional<int> pass_hit(int debugger_number);

    // No hit during this work counts, not even as one that was to be ignored.
    void without_counting(const std::function<void()>& work);

    void ignore(int number, int count);

    // For when the debugger goes. Deletes what it alone knew of, and gives the hits that it had yet to skip.
    std::map<int, int> abandon();

    // Deletes the sites that have code in these libraries, and gives the addresses of that. sync() makes the rest
    // again.
    std::set<core::Address> withdraw_from(const std::set<core::LibraryPointer>& libraries);
    [[nodiscard]] bool has_host_code() const;
    // Where the enabled ones can stop on the host.
    [[nodiscard]] std::set<core::Address> host_addresses() const;
    [[nodiscard]] bool has_any_in_kernels() const;
    // Whether any lives in this debugger alone, as a watchpoint does.
    [[nodiscard]] bool has_debuggers_own() const;

private:
    // One of the debugger's breakpoints, as the debugger has it.
    struct BreakpointSite {
        int number = 0;
        int device_line = 0;  // If it is for one of those that the breakpoint has.
        std::string place{};  // As it was asked for.
        std::string_view language{};
        std::string_view language_of_code{};  // Empty until it has some with a source file.
        bool enabled = true;
        std::string condition{};
        int times = 0;
        bool counts_ignored = true;  // Otherwise we do.
        int ignored = 0;             // How many more hits the debugger will skip.
        bool has_places = false;
        std::set<core::Address> addresses{};
        std::set<core::Address> host_addresses{};      // Those that are not spurious.
        std::set<core::Address> host_places{};         // Of those, the ones in C or C++.
        std::set<core::Address> tested_by_us{};        // At these the debugger takes the condition to be true.
        std::optional<bool> is_ours{};                 // Known once we have tested the condition.
        std::map<std::string, bool> place_switches{};  // By number, places that are to be enabled or disabled.
        bool is_only_place_unwanted = false;           // Such a place has no switch of its own.
    };
    using Places = std::vector<const MiValue*>;
    using Bound = std::vector<BreakpointSite>;  // One for each spelling of its file.

    void insert_missing(const Breakpoint& breakpoint, std::string_view language = {});
    void settle_language(const Breakpoint& breakpoint);
    void update(Breakpoint& breakpoint);
    bool update_condition(BreakpointSite& site, Breakpoint& breakpoint);
    void hand_over_ignore_count(const BreakpointSite& site, const Breakpoint& breakpoint);
    bool is_wanted_hit(Breakpoint& breakpoint, BreakpointSite& site, const CodePlace& place, std::string& detail);
    void count_hit(Breakpoint& breakpoint, const CodePlace& place, bool is_shown);
    // Each with its device line, or 0.
    [[nodiscard]] std::map<std::string, int> places_for(const Breakpoint& breakpoint) const;
    [[nodiscard]] bool needs_sites(const Breakpoint& breakpoint) const;
    void remove(Bound& bound);
    void observe_table(std::string_view command);
    void observe(const MiValue& description);
    BreakpointSite& site_for(const Breakpoint& owner, int debugger_number);
    [[nodiscard]] Breakpoint* owner_of(int debugger_number);
    [[nodiscard]] bool is_spurious(const Breakpoint& breakpoint, const CodePlace& place) const;
    Places take_namesakes(const Breakpoint& breakpoint, Places& places);
    [[nodiscard]] bool is_users(const MiValue& place) const;
    void note_move(Breakpoint& breakpoint, int line);
    void note_bad_condition(Breakpoint& breakpoint);

    MiClient& debugger_;
    Breakpoints& breakpoints_;
    const core::Libraries& libraries_;
    const Symbols& symbols_;
    core::UserCode& user_code_;
    Conditions& conditions_;
    const CompiledConditions& compiled_;
    core::FindingSink report_;

    std::map<int, Bound> bound_;
    std::map<int, int> owners_;              // By the debugger's number.
    std::set<int> unsettled_;                // Breakpoints whose sites may need a change.
    std::optional<int> synced_breakpoints_;  // These two are versions.
    std::optional<int> synced_symbols_;
    std::map<std::string, bool> is_users_function_;  // By bare name.
    std::set<int> just_hit_;                         // A stop names only one of the breakpoints at its address.
};

}  // namespace pycudadbg::gdb
