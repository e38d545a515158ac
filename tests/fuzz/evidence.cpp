// The report.json of an evidence folder and, after a NUL, its threads.json or allocations.json.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/render/text_output.hpp"
#include "core/crash/evidence_folder.hpp"
#include "tests/fuzz/fuzz.hpp"

void pycudadbg::fuzz::try_input(std::string_view input) {
    const std::size_t end = std::min(input.find('\0'), input.size());
    for (const char* name : {"threads.json", "allocations.json"})
        as_file(name, input.substr(std::min(end + 1, input.size())));
    auto incidents = core::read_evidence(as_file("report.json", input.substr(0, end)).parent_path(), ignore_finding);
    core::read_threads(incidents.front(), ignore_finding);
    static_cast<void>(core::read_allocations(incidents.front(), ignore_finding).nearest_to({1ULL << 40U}));

    const cli::TextOutput output(-1);
    std::string text = output.render(core::IncidentShown{incidents.front()});
    if (const core::JobReport job = core::fold_ranks(incidents); !job.groups.empty()) text += output.render(job);
    require(text.find_first_of("\a\b\r\x1b") == std::string::npos, "no control character reaches the terminal");
    core::incident_from(core::report_json(incidents.front()));
}
