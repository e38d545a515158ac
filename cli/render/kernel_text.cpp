// How TextOutput shows the kernels that are running.

#include <fmt/core.h>

#include "cli/render/text_output.hpp"
#include "core/cuda/blame_text.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::cli {
namespace {

std::string code_on_line_of(const core::Frame& frame) {
    constexpr std::size_t longest_code = 100;
    const auto lines = frame.line > 0 ? core::read_source_lines(frame.file) : std::nullopt;
    if (!lines || std::ssize(*lines) < frame.line) return {};
    return ": " +
           core::printable(core::trim((*lines)[static_cast<std::size_t>(frame.line - 1)]).substr(0, longest_code));
}

}  // namespace

std::string TextOutput::text(const gdb::KernelsShown& shown) const {
    const std::string process =
        fmt::format("Process {}{}", core::number(shown.pid), shown.rank ? fmt::format(" (rank {})", *shown.rank) : "");
    if (shown.kernels.empty()) return process + " has no kernel running.\n";
    std::string result = style_.paint(core::TextStyle::Ink::bold, process) + '\n';
    for (const core::RunningKernel& kernel : shown.kernels) result += verdict_on(kernel);
    return result + '\n';
}

std::string TextOutput::verdict_on(const core::RunningKernel& kernel) const {
    const core::KernelIdentity& identity = kernel.identity;
    std::string result =
        fmt::format("{}<<<({}), ({})>>> is running:\n",
                    style_.paint(core::TextStyle::Ink::bold, core::printable(core::short_name_of(identity))),
                    core::join(identity.grid.value_or(call_log::Dimensions{}), ","),
                    core::join(identity.block.value_or(call_log::Dimensions{}), ","));
    for (const auto& [place, is_at_barrier, count] : kernel.warps) {
        result += fmt::format("  {} warp{} {}in {}{}\n", core::with_commas(count), count == 1 ? "" : "s",
                              is_at_barrier ? "waiting at the barrier " : "", core::describe(place, style_),
                              code_on_line_of(place));
    }
    const core::Attribution& launch = kernel.launch;
    if (launch.proved() == nullptr)
        return result + fmt::format("Its launch is not proved: {}.\n", core::printable(launch.doubt)) +
               core::list_candidates(launch, style_);
    return result +
           fmt::format("It was {} from here:\n", launch.proved()->graph ? "captured into a graph" : "launched") +
           core::format_stack(launch.proved()->stack, std::nullopt, false, style_) +
           core::describe_launch(launch, style_);
}

}  // namespace pycudadbg::cli
