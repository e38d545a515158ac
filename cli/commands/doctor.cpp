#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "cli/commands/commands.hpp"
#include "cli/render/output.hpp"
#include "core/build/project.hpp"
#include "core/doctor/checkup.hpp"
#include "core/process/proc.hpp"
#include "core/python/frames.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::cli {
namespace {

using Findings = std::vector<core::Finding>;

void append(Findings& findings, Findings more) { std::ranges::move(more, std::back_inserter(findings)); }

core::PythonSurvey check_python(const DoctorOptions& options, const core::Environment& environment,
                                Findings& findings) {
    try {
        const auto [interpreter, reason] = core::explain_interpreter(options.python, environment, core::resolved("."));
        auto survey = core::survey_python(interpreter, environment, options.modules);
        findings.push_back(core::ok("python.ok", fmt::format("{} (Python {}) will be used, as {}", interpreter.string(),
                                                             survey.version, reason)));
        const int minor = core::parse_number<int>(core::split(survey.version, '.').at(1)).value_or(0);
        if (minor < core::oldest_python_minor || minor > core::newest_python_minor) {
            findings.push_back(core::unsupported_python(fmt::format("it is Python {}", survey.version)));
        }
        return survey;
    } catch (const core::Error& failure) {
        append(findings, failure.findings());
        return {};
    }
}

Findings examine(const DoctorOptions& options) {
    const auto environment = core::Environment::current();
    Findings findings =
        options.pid == 0 ? core::check_ptrace() : core::check_ptrace(core::process_of(core::ProcessId{options.pid}));
    // A running process has its own interpreter and modules.
    const bool is_about_project = options.pid == 0 || !options.modules.empty();
    const auto python = is_about_project ? check_python(options, environment, findings) : core::PythonSurvey{};
    const auto driver = core::find_gpu_driver(environment);
    append(findings, core::check_tools(options.debugger, environment, driver, python.torch_cuda));
    if (is_about_project)
        append(findings,
               core::check_modules(options.modules, core::project_to_build(core::resolved(".")), python, driver));
    std::ranges::stable_sort(findings, std::greater{}, &core::Finding::status);
    return findings;
}

}  // namespace

int execute(const DoctorOptions& options) {
    Output output;
    if (options.json != "-") output.send_text_to(TextOutput(STDOUT_FILENO));
    const auto failure = output.attempt(options.json, [&] {
        for (const core::Finding& finding : examine(options)) output.show(finding);
    });
    if (failure) output.show(*failure);
    return output.finish({{output.has_shown_error() ? failure_status : 0}});
}

}  // namespace pycudadbg::cli
