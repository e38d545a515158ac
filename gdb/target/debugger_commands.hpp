#pragma once

#include "gdb/control/plan_parts.hpp"
#include "gdb/target/command_guard.hpp"

namespace pycudadbg::gdb {

// Gives the debugger its own commands for the user, in the frame that is selected.
class DebuggerCommands {
public:
    DebuggerCommands(const PlanParts& parts, Symbols& symbols, GpuFence& fence, core::PrivateFolder& folder,
                     std::vector<std::string>& settings)
        : parts_(parts), symbols_(symbols), fence_(fence), guard_(parts.debugger, folder), settings_(settings) {}

    // It is refused if it would run the program.
    void pass_through(std::string_view command);
    // The same for one whose arguments are expressions.
    void pass_expressions(std::string_view command, std::string_view arguments);
    std::vector<std::string> complete(std::string_view line);
    std::vector<Location> find_function(std::string_view name);
    void pop_frame(std::string_view value);
    // For one that runs the program. Throws core::RequestError if that cannot be done from here.
    Motion motion_for(request::Move::Kind kind, std::string_view argument);

    // Before an expression is evaluated, as it may set a convenience variable.
    void note_expression(std::string_view expression);
    // Whether the debugger has something of the user's that another could not be given, and so must stay.
    [[nodiscard]] bool has_users_state() const { return has_users_state_; }

private:
    void keep_debugger();
    void note_effects(std::string_view command, const Reply& reply);
    [[nodiscard]] const View& view() const { return parts_.selection.view(); }
    void prepare_for(std::string_view command);
    void pass(std::string_view command, const std::function<Reply()>& ask);
    void require_compiled_code_on_top(std::string_view command);
    void require_line_of_innermost_function(std::string_view location);

    const PlanParts& parts_;
    Symbols& symbols_;
    GpuFence& fence_;
    CommandGuard guard_;
    std::vector<std::string>& settings_;
    bool has_users_state_ = false;
};

// Throws core::RequestError for a core file.
void require_alive(const core::DebugTarget& target);

}  // namespace pycudadbg::gdb
