#include "cli/background/parts.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/render/json_output.hpp"
#include "cli/render/text_output.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::cli {
namespace {

std::string plain_text(const gdb::Event& event) {
    static const TextOutput renderer(-1);
    return renderer.render(event);
}

Part stop_part(const gdb::Stopped& stopped) {
    Part part{Part::Kind::stop, plain_text(stopped), json_lines(stopped)};
    if (part.text.starts_with('\n')) part.text.erase(0, 1);  // No terminal has echoed a ^C.
    if (const auto source = gdb::source_around(stopped.view)) part.records += json_lines(*source);
    return part;
}

}  // namespace

Part part_for(const gdb::Event& event) {
    if (const auto* stopped = std::get_if<gdb::Stopped>(&event)) return stop_part(*stopped);
    if (const auto* finding = std::get_if<core::Finding>(&event); finding != nullptr && !finding->reason.empty())
        return part_for(core::Finding{finding->status, finding->reason, finding->cause, finding->remedy});
    const bool is_stop = std::holds_alternative<core::IncidentShown>(event);
    return {is_stop ? Part::Kind::stop : Part::Kind::other, plain_text(event), json_lines(event)};
}

Part command_part(std::string_view command) {
    return {Part::Kind::command, fmt::format("(pycudadbg) {}\n", core::printable(command)),
            core::json_line({{"type", "command"}, {"text", command}})};
}

Part locals_part(const std::vector<gdb::Value>& locals) {
    constexpr std::size_t longest_local = 240;
    std::string text;
    bool is_any_cut = false;
    core::Json values = core::Json::array();
    for (const gdb::Value& value : locals) {
        std::string lines = plain_text(value);
        if (lines.size() > longest_local) {
            lines = fmt::format("{} [...]", core::whole_characters(std::string_view(lines).substr(0, longest_local)));
            is_any_cut = true;
        }
        for (const std::string_view line : core::split(lines, '\n')) text += fmt::format("  {}\n", line);
        values.push_back({{"expression", value.expression}, {"value", value.text}});
    }
    if (!text.empty())
        text.insert(0, is_any_cut ? "Locals (`print NAME` shows more where there is [...]):\n" : "Locals:\n");
    return {Part::Kind::locals, text, core::json_line({{"type", "locals"}, {"values", std::move(values)}})};
}

Part resumed_part() {
    return {Part::Kind::resumed, "[The program has gone on from that stop.]\n", core::json_line({{"type", "resumed"}})};
}

Part running_part(const JobSummary& job, std::string_view news) {
    return {.text = core::printable(news) + '\n',
            .records = core::json_line({{"type", "running"}, {"name", job.name}, {"pid", job.program}})};
}

Part ended_part(const JobSummary& job, std::optional<core::ExitStatus> status) {
    core::Json record = {{"type", "ended"}, {"name", job.name}};
    if (status) record["status"] = status->code;
    if (status && status->signal != 0) record["signal"] = core::signal_name(status->signal);
    const std::string program = status ? fmt::format("The program {}. ", core::describe(*status)) : "";
    return {.text = fmt::format("{}Job `{}` has ended.\n", program, job.name), .records = core::json_line(record)};
}

Part never_ran_part(const std::deque<std::string>& commands, std::string_view why) {
    return part_for(core::warning(
        "command.never-ran", fmt::format("{} before these commands ran: `{}`", why, core::join(commands, "`, `")), ""));
}

std::string describe_duration(std::chrono::milliseconds duration) {
    using namespace std::chrono_literals;
    if (duration >= 1h && duration % 1h == 0s) return fmt::format("{} h", duration / 1h);
    if (duration >= 2min && duration % 1min == 0s) return fmt::format("{} min", duration / 1min);
    return fmt::format("{} s", duration / 1.0s);
}

}  // namespace pycudadbg::cli
