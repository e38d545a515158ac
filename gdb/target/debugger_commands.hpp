#pragma once

#include "gdb/control/plan_parts.hpp"
#include "gdb/target/command_guard.hpp"

namespace pycudadbg::gdb {

// Gives the debugger its own commands for the user, in the frame that is selected.
class DebuggerCommands {
public:
    DebuggerCommands(const PlanParts& parts, Symbols& symbols, GpuFence& fence, core::PrivateFolder& folder)
        : parts_(parts), symbols_(symbols), fence_(fence), guard_(parts.debugger, folder) {}

    // It is refused if it would run the program.
    void pass_through(std::string_view command);
    // The same for one whose arguments are expressions.
    void pass_expressions(std::string_view command, std::string_view arguments);
    std::vector<std::string> complete(std::string_view line);
    void pop_frame(std::string_view value);
    // For one that runs the program. Throws core::RequestError if that cannot be done from here.
    Motion motion_for(request::Move::Kind kind, std::string_view argument);

private:
    [[nodiscard]] const View& view() const { return parts_.selection.view(); }
    void prepare_for(std::string_view command);
    void pass(std::string_view command, const std::function<Reply()>& ask);
    void require_compiled_code_on_top(std::string_view command);
    void require_line_of_innermost_function(std::string_view location);

    const PlanParts& parts_;
    Symbols& symbols_;
    GpuFence& fence_;
    CommandGuard guard_;
};

// Throws core::RequestError for a core file.
void require_alive(const core::DebugTarget& target);

}  // namespace pycudadbg::gdb
