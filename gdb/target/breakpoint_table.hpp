#pragma once

#include "gdb/breakpoints/line_anchors.hpp"
#include "gdb/target/run.hpp"

namespace pycudadbg::gdb {

// A job's breakpoints as the user changes them, from one run to the next. Each change is applied to the run.
class BreakpointTable {
public:
    BreakpointTable(core::UserCode& user_code, const Listener& front_end)
        : user_code_(user_code), front_end_(front_end), anchors_(user_code) {}

    Breakpoints& breakpoints() { return breakpoints_; }

    const Breakpoint& add(Breakpoint wanted, Run& run);
    void edit(const request::EditBreakpoints& change, Run& run);
    void remove(const std::set<int>& numbers, Run& run);
    void drop_all(Run& run);
    void set_filters(const ExceptionFilters& filters, Run& run);
    // For the run that follows this one: they start afresh, on the lines to which theirs have moved.
    void renew_after(Run& run);

    std::optional<std::string> why_unbound(const Breakpoint& breakpoint, Run& run);
    void explain_those_never_hit(Run& run);

private:
    core::UserCode& user_code_;
    const Listener& front_end_;
    Breakpoints breakpoints_;
    LineAnchors anchors_;
    // By breakpoint: how many libraries had been loaded, and the reason then.
    std::map<int, std::pair<std::size_t, std::optional<std::string>>> unbound_reasons_;
};

}  // namespace pycudadbg::gdb
