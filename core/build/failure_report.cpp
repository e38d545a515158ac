#include "core/build/failure_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr std::size_t excerpt_lines = 25;

using Lines = std::span<const std::string_view>;

Message excerpt(Lines lines) {
    return {lines.empty() ? "" : join(lines.first(std::min(lines.size(), excerpt_lines)), "\n") + '\n'};
}

// Pages of warnings can come first.
Lines from_first_error(Lines lines) {
    constexpr std::ptrdiff_t context = 3;
    const auto first = std::ranges::find_if(lines, [](std::string_view line) {
        return contains(line, "error:") || contains(line, "error #") || contains(line, "undefined reference");
    });
    return first == lines.end() ? lines : Lines(first - std::min(context, first - lines.begin()), lines.end());
}

}  // namespace

bool has_run_out_of_disk(std::string_view messages, const Path& folder) {
    constexpr std::uintmax_t no_room = 1U << 20U;
    std::error_code ignored;
    return contains(messages, "No space left on device") || contains(messages, "Disk quota exceeded") ||
           std::filesystem::space(folder, ignored).available < no_room;
}

Finding explain_failed_build(ExitStatus status, Shims& shims, const Path& log, const BuildListener& listener) {
    std::string cause = fmt::format("the build {}", describe(status));
    std::string messages = without_colours(read_file(log).value_or(""));

    // A source that has gone was a test of the compiler, which was allowed to fail.
    auto failures = shims.entries(JournalEntry::Kind::failed);
    std::erase_if(failures, [](const JournalEntry& entry) {
        return entry.source.empty() ? !is_folder(entry.output.parent_path()) : !is_file(entry.source);
    });
    if (failures.empty()) {
        const auto lines = split(messages, '\n');
        listener(excerpt(Lines(lines).last(std::min(lines.size(), excerpt_lines))));
    } else {
        const JournalEntry& first = failures.front();
        cause = first.source.empty() ? fmt::format("{} does not link", first.output.filename().string())
                                     : fmt::format("{} does not compile", shims.name_of(first.source));
        messages = without_colours(first.text);
        listener(excerpt(from_first_error(split(messages, '\n'))));
    }

    if (has_run_out_of_disk(messages, log.parent_path())) cause += ", and the disk is full";
    std::string remedy = fmt::format("the whole log is {}", log.string());
    if (contains(messages, "undefined reference"))
        remedy += "; if an optimised build links, leave that file out with --only";
    if (contains(messages, "No such file") || contains(messages, "does not exist") ||
        contains(messages, "does not apply")) {
        remedy +=
            "; it ran in a copy of the project, without earlier build output, so if pip can build it, use `pycudadbg "
            "build -- pip install .`";
    }
    return error("build.failed", cause, remedy);
}

}  // namespace pycudadbg::core
