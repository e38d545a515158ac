#pragma once

#include <set>
#include <vector>

#include "core/binary/library.hpp"
#include "core/stack/user_code.hpp"
#include "core/util/finding.hpp"
#include "gdb/api/breakpoints.hpp"
#include "gdb/kernels/jit_orders.hpp"

namespace pycudadbg::gdb {

// What is known of a run once it is over.
struct RunHistory {
    enum class Replay { none, as_captured, rebuilt };

    std::vector<core::LibraryPointer> libraries;
    bool had_cuda_debugger = false;
    bool controlled_python = false;
    bool awaited_agent = false;  // To the end, in a process that we had attached to.
    bool was_cut_short = false;
    Replay replay = Replay::none;
    int other_pythons = 0;               // Not followed: another rank, or started during an expression.
    std::set<int> ranks{};               // Those that were.
    std::set<int> intermittent{};        // Breakpoints that were set late, or were disabled or changed on the way.
    FollowedSystems followed_systems{};  // Whose kernels would have stopped.
};

// The cause and the remedy, for a run that is not over.
std::string explain_unbound(const Breakpoint& breakpoint, const RunHistory& history, const core::UserCode& user_code);

core::Finding explain_never_hit(const Breakpoint& breakpoint, const RunHistory& history,
                                const core::UserCode& user_code);

}  // namespace pycudadbg::gdb
