#include <fmt/core.h>
#include <unistd.h>

#include "cli/commands/commands.hpp"
#include "cli/render/columns.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::cli {
namespace {

// One job that cannot be read, such as another version's, must not hide the rest.
std::optional<Answer> record_of(const JobFolder& folder, Output& output) try {
    return folder.read();
} catch (const core::Error& problem) {
    output.show(core::warning(problem.finding().code,
                              fmt::format("job {} is not listed: {}", folder.name(), problem.finding().cause),
                              problem.finding().remedy));
    return std::nullopt;
}

// As in a shell, one that is over is listed once.
void list_jobs(Output& output) {
    constexpr std::size_t longest_command = 200;
    Rows rows = {{"Name", "PID", "State", "Command"}};
    std::string records;
    for (const JobFolder& folder : JobFolder::all()) {
        const auto record = record_of(folder, output);
        if (!record || (record->job.state == JobSummary::State::ended && !folder.mark_as_listed())) continue;
        const JobSummary& job = record->job;
        const std::string_view command =
            core::whole_characters(std::string_view(job.command).substr(0, longest_command));
        rows.push_back({job.name, std::to_string(core::number(job.program)), std::string(state_name(job.state)),
                        core::printable(command) + (command == job.command ? "" : "...")});
        records += job_record(job);
    }
    output.show_rendered(records.empty() ? "No background jobs.\n" : in_columns(rows, "<><<", {}), records);
}

}  // namespace

int execute(const JobsOptions& options) {
    Output output;
    if (options.json != "-") output.send_text_to(TextOutput(STDOUT_FILENO));
    const auto failure = output.attempt(options.json, [&] { list_jobs(output); });
    if (failure) output.show(*failure);
    return output.finish({{failure ? failure_status : 0}});
}

}  // namespace pycudadbg::cli
