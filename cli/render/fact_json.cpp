#include "cli/render/fact_json.hpp"

#include <fmt/core.h>

#include "core/stack/stack_json.hpp"

namespace pycudadbg::cli {
namespace {

core::Json record_of(const gdb::BreakpointFact& fact) {
    const gdb::Breakpoint& breakpoint = fact.breakpoint;
    const gdb::Location& location = breakpoint.location;
    const bool is_debuggers = !breakpoint.command.empty();
    core::Json record = {{"type", "breakpoint"},
                         {"number", breakpoint.number},
                         {"location", is_debuggers ? breakpoint.command : describe(location)},
                         {"enabled", breakpoint.enabled},
                         {"temporary", breakpoint.temporary},
                         {"bound", is_debuggers || breakpoint.binding != gdb::Breakpoint::Binding::none},
                         {"hits", breakpoint.hits}};
    if (!location.file.empty()) record["file"] = location.file.native();
    if (location.line > 0) record["line"] = breakpoint.moved_to.value_or(location.line);
    if (!location.function.empty()) record["function"] = location.function;
    if (!location.condition.empty()) record["condition"] = location.condition;
    if (const gdb::HitCondition& hits = breakpoint.hit_condition; hits != gdb::HitCondition{})
        record["hit_condition"] = fmt::format("{} {}", hits.comparison, hits.count);
    if (!breakpoint.log_message.empty()) record["log"] = breakpoint.log_message;
    if (!fact.commands.empty()) record["commands"] = fact.commands;
    return record;
}

core::Json record_of(const gdb::ThreadFact& fact) {
    core::Json record = {{"type", "thread"},
                         {"number", fact.thread.number},
                         {"tid", fact.thread.id},
                         {"name", fact.thread.name},
                         {"focus", fact.is_in_focus}};
    if (fact.thread.frame) record["frame"] = core::frame_json(*fact.thread.frame);
    return record;
}

core::Json record_of(const gdb::FrameFact& fact) {
    return {{"type", "frame"}, {"index", fact.index}, {"frame", core::frame_json(fact.frame)}};
}

core::Json record_of(const gdb::DisplayFact& fact) {
    return {{"type", "display"}, {"number", fact.number}, {"format", fact.format}, {"expression", fact.expression}};
}

core::Json record_of(const gdb::AllocationFact& fact) {
    return {{"type", "allocation"},
            {"address", fact.address.value},
            {"allocation", core::allocation_json(fact.allocation)}};
}

core::Json record_of(const gdb::SavedArrayFact& fact) {
    return {{"type", "saved"},
            {"file", fact.file.native()},
            {"shape", fact.saved.array.shape},
            {"dtype", fact.saved.written_type}};
}

core::Json record_of(const gdb::LibrarySummary& library) {
    return {{"type", "library"},
            {"file", library.path.native()},
            {"start", library.range.begin.value},
            {"end", library.range.end.value},
            {"debug_info", library.has_debug_info},
            {"symbols_read", library.has_symbols_read}};
}

}  // namespace

core::Json fact_record(const gdb::Fact& fact) {
    return std::visit([](const auto& each) { return record_of(each); }, fact);
}

}  // namespace pycudadbg::cli
