// How TextOutput shows what `trace` has seen.

#include <fmt/core.h>

#include "cli/render/columns.hpp"
#include "cli/render/text_output.hpp"
#include "core/binary/function_name.hpp"
#include "core/cuda/cuda_names.hpp"
#include "core/numbers/comparison.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::cli {
namespace {

using Ink = core::TextStyle::Ink;

std::string duration_text(std::uint64_t nanoseconds) {
    auto amount = static_cast<double>(nanoseconds);
    if (amount < 1000) return fmt::format("{} ns", nanoseconds);
    for (const char* unit : {"us", "ms"}) {
        amount /= 1000;
        if (amount < 999.5) return fmt::format("{:.{}f} {}", amount, amount < 10 ? 2 : amount < 100 ? 1 : 0, unit);
    }
    return fmt::format("{:.2f} s", amount / 1000);
}

std::string line_text(const core::CallSite& site, const core::TextStyle& style) {
    return site.line.file.empty() ? "" : fmt::format("{}:{}", style.path(site.line.file), site.line.line);
}

std::string call_text(const core::CostRow& row) {
    std::string callers;
    if (!row.runtime_calls.empty())
        callers = fmt::format(" ({}{})", row.runtime_calls.front(), row.runtime_calls.size() > 1 ? ", ..." : "");
    return core::printable(row.site.name + callers);
}

std::vector<std::string> cost_cells(const core::CallCost& cost, std::string first, std::string last) {
    return {std::move(first),
            std::to_string(cost.count),
            duration_text(cost.total_ns),
            duration_text(cost.mean_ns()),
            duration_text(cost.longest_ns),
            std::to_string(cost.errors),
            std::move(last)};
}

}  // namespace

std::string TextOutput::text(const core::TracedCall& traced) const {
    const std::string result = core::cuda_result_name(traced.call.result);
    const std::string line = line_text(traced.site, style_);
    return fmt::format("{:10.6f} [{}] {}({}) = {}{}, {}{}{}\n", static_cast<double>(traced.since_start_ns) / 1e9,
                       traced.call.thread, style_.paint(Ink::bold, core::printable(traced.site.name)),
                       core::printable(traced.arguments),
                       traced.call.result == 0 ? result : style_.paint(Ink::red, result),
                       traced.call.was_overridden ? " (overridden)" : "", duration_text(traced.call.duration_ns),
                       traced.site.runtime_call.empty() ? "" : ", in " + core::printable(traced.site.runtime_call),
                       line.empty() ? "" : ", at " + style_.paint(Ink::cyan, line));
}

std::string TextOutput::text(const core::TraceSummary& summary) const {
    if (summary.calls.empty())
        return summary.processes == 0 ? "The program made no call to the CUDA driver.\n"
                                      : "No CUDA call matches --only.\n";
    const auto table = [&](std::span<const core::CostRow> rows, std::size_t most, const char* first, const char* last,
                           const auto& cells) {
        if (rows.empty() || most == 0) return std::string();
        Rows shown = {{first, "Count", "Total", "Mean", "Max", "Errors", last}};
        for (const core::CostRow& row : rows.first(std::min(most, rows.size()))) shown.push_back(cells(row));
        const std::string rest =
            rows.size() > most ? fmt::format("... and {} more; --top shows them\n", rows.size() - most) : "";
        return '\n' + in_columns(shown, "<>>>>><", style_) + rest;
    };
    const auto call = [&](const core::CostRow& row) {
        return cost_cells(row.cost, call_text(row), line_text(row.site, style_));
    };
    const auto line = [&](const core::CostRow& row) {
        return cost_cells(row.cost, line_text(row.site, style_), call_text(row));
    };
    const auto kernel = [&](const core::CostRow& row) {
        return cost_cells(row.cost, core::printable(core::short_function_name(row.site.kernel)),
                          line_text(row.site, style_));
    };
    return table(summary.calls, summary.calls.size(), "Driver call (runtime call)", "Costliest line", call) +
           table(summary.lines, summary.rows_shown, "Python line", "Call", line) +
           table(summary.kernels, summary.rows_shown, "Kernel (time to launch it)", "Costliest line", kernel) +
           (summary.processes > 1 ? fmt::format("\nThese are the sums over {} processes.\n", summary.processes) : "");
}

std::string TextOutput::text(const core::ChecksumsSaved& saved) const {
    return fmt::format("Wrote the checksums of {} operation{} to {}.\n", core::with_commas(saved.operations),
                       saved.operations == 1 ? "" : "s", style_.path(saved.file));
}

std::string TextOutput::text(const core::RunsCompared& compared) const { return describe(compared.comparison, style_); }

}  // namespace pycudadbg::cli
