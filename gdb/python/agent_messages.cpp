#include "gdb/python/agent_messages.hpp"

#include <array>
#include <span>

#include "core/stack/merge.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::gdb {
namespace {

std::string flag(bool value) { return value ? "1" : "0"; }

const std::string& field(const Fields& fields, std::size_t index) {
    static const std::string missing;
    return index < fields.size() ? fields[index] : missing;
}

int integer(const Fields& fields, std::size_t index) {
    return core::parse_number<int>(field(fields, index)).value_or(0);
}

// Each exception in turn has its text, its number of frames, and three fields for each of those.
agent_asks::Stop exception_in(const Fields& fields, agent_asks::Stop::Reason reason) {
    constexpr std::size_t first = 2;
    agent_asks::Stop stop{.reason = reason, .exception = field(fields, first)};
    for (std::size_t at = first; at + 2 <= fields.size();) {
        const std::size_t count =
            std::min(3 * static_cast<std::size_t>(integer(fields, at + 1)), fields.size() - at - 2);
        auto frames = core::traceback_in(std::span(fields).subspan(at + 2, count));
        if (at == first) {
            stop.traceback.unwound = std::move(frames);
        } else {
            core::add_seam(stop.traceback.causes, fields[at]);
            core::append(stop.traceback.causes, {std::move(frames), {}});
        }
        at += 2 + count;
    }
    return stop;
}

agent_asks::Stop stop_in(const Fields& fields) {
    using agent_asks::Stop;
    const std::string& reason = field(fields, 1);
    if (reason == "step") return {.reason = Stop::Reason::step, .step_version = integer(fields, 2)};
    if (reason == "call") return {Stop::Reason::call};
    if (reason == "raised") return exception_in(fields, Stop::Reason::raised);
    if (reason == "uncaught") return exception_in(fields, Stop::Reason::uncaught);
    if (reason == "failure") return exception_in(fields, Stop::Reason::failure);
    Stop stop;
    for (std::size_t at = 2; at < fields.size(); at += 2)
        stop.hits.push_back({integer(fields, at), field(fields, at + 1)});
    return stop;
}

}  // namespace

agent_asks::Question agent_asks::decode(const Fields& fields) {
    const std::string& topic = field(fields, 0);
    const std::string& first = field(fields, 1);
    if (topic == "config") return Config{};
    if (topic == "is-users") return IsUsers{first};
    if (topic == "breakpoints-in") return BreakpointsIn{first};
    if (topic == "bound") return Bound{integer(fields, 1), integer(fields, 2)};
    if (topic == "stop") return stop_in(fields);
    if (topic == "returned")
        return Returned{integer(fields, 1), {core::parse_number<std::uint64_t>(field(fields, 2)).value_or(0)}};
    if (topic == "raised") return Raised{integer(fields, 1), field(fields, 2)};
    if (topic == "printed") return Printed{first};
    if (topic == "source") return Source{first, field(fields, 2)};
    if (topic == "request") return Request{};
    if (topic == "result") return Result{{fields.begin() + 1, fields.end()}};
    if (topic == "no-tool-id") return NoToolId{};
    if (topic != "turn") return {};
    return Turn{first == "config" ? Turn::For::config : first == "stop" ? Turn::For::stop : Turn::For::request};
}

Fields encode(const AgentConfig& config) {
    static constexpr auto goals = std::to_array<const char*>({"start", "anywhere", "line", "end", "instruction"});
    Fields fields = {std::to_string(config.version),
                     std::to_string(config.breakpoints_version),
                     flag(config.stops_at_raise),
                     std::to_string(config.step_version),
                     goals.at(static_cast<std::size_t>(config.step.goal)),
                     std::to_string(config.step.pthread.value),
                     std::to_string(config.step.height),
                     flag(config.step.enters),
                     std::to_string(config.step.first_line)};
    fields.insert(fields.end(), config.breakpoints.begin(), config.breakpoints.end());
    return fields;
}

void append_breakpoint(Fields& fields, const Breakpoint& breakpoint) {
    const Location& location = breakpoint.location;
    fields.insert(fields.end(), {std::to_string(breakpoint.number), location.file.filename(),
                                 std::to_string(location.line), location.function, location.condition});
}

Fields yes_or_no(bool yes) { return {flag(yes)}; }

}  // namespace pycudadbg::gdb
