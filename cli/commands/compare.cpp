#include "cli/commands/commands.hpp"
#include "core/numbers/comparison.hpp"

namespace pycudadbg::cli {

// As for diff, 1 means only that they differ.
int execute(const CompareOptions& options) {
    Output output;
    int status = usage_status;
    const auto failure = output.attempt(options.json, [&] {
        const core::Comparison comparison = core::compare_runs(
            core::ChecksumReader::open(options.files.at(0)), core::ChecksumReader::open(options.files.at(1)),
            options.tolerance, [&](const core::Finding& finding) { output.show(finding); });
        output.show_result(core::RunsCompared{comparison}, options.json != "-");
        status = comparison.difference ? failure_status : 0;
    });
    if (failure) output.show(*failure);
    return output.finish({{status}});
}

}  // namespace pycudadbg::cli
