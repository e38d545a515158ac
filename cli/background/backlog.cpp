#include "cli/background/backlog.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/background/parts.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::cli {
namespace {

constexpr std::size_t largest_merged_output = 16U << 10U;

std::size_t memory_for(const Part& part) { return sizeof part + part.text.size() + part.records.size(); }

}  // namespace

void Backlog::add(Part part) {
    if (part.kind != Part::Kind::output) {
        rest_.size += memory_for(part);
        rest_.entries.push_back({++last_number_, std::move(part)});
        return rest_.trim_to(most_else);
    }
    output_.bytes_dropped += std::exchange(part.bytes_dropped, 0);
    Entry* last = output_.entries.empty() ? nullptr : &output_.entries.back();
    if (last != nullptr && last->number == last_number_ && last->part.stream == part.stream &&
        last->part.text.size() < largest_merged_output) {
        output_.size += part.text.size();
        last->part.text += part.text;
    } else {
        output_.size += memory_for(part);
        output_.entries.push_back({++last_number_, std::move(part)});
    }
    output_.trim_to(most_output);
}

void Backlog::Queue::trim_to(std::size_t limit) {
    for (; size > limit && entries.size() > 1; entries.pop_front()) {
        size -= memory_for(entries.front().part);
        bytes_dropped += entries.front().part.text.size();
    }
}

std::vector<Part> Backlog::take() {
    std::vector<Part> parts;
    if (rest_.bytes_dropped > 0) {
        parts.push_back(part_for(core::warning(
            "job.too-much-news",
            fmt::format("{} bytes of earlier stops and messages were not kept", core::with_commas(rest_.bytes_dropped)),
            "ask more often, or for less")));
    }
    if (!output_.entries.empty()) output_.entries.front().part.bytes_dropped = output_.bytes_dropped;
    std::vector<Entry> all;
    std::ranges::move(rest_.entries, std::back_inserter(all));
    std::ranges::move(output_.entries, std::back_inserter(all));
    std::ranges::sort(all, {}, &Entry::number);
    for (Entry& entry : all) parts.push_back(std::move(entry.part));
    *this = {};
    return parts;
}

}  // namespace pycudadbg::cli
