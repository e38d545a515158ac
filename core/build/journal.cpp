#include "core/build/journal.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "core/util/rows.hpp"

namespace pycudadbg::core {
namespace {

constexpr auto kind_names =
    std::to_array<std::string_view>({"note", "started", "debug", "left-out", "refused", "failed", "linked"});

}  // namespace

void Journal::add(const JournalEntry& entry) const {
    constexpr std::size_t longest_text = 1U << 16U;
    const Descriptor file(open(file_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
    write_all(file.get(), encode_row({std::string(kind_names.at(static_cast<std::size_t>(entry.kind))), entry.source,
                                      entry.output, entry.text.substr(0, longest_text)}));
}

std::vector<JournalEntry> Journal::take_new_entries() {
    if (!reader_) reader_ = Descriptor(open(file_.c_str(), O_RDONLY | O_CLOEXEC));
    while (const auto chunk = read_some(reader_.get())) unfinished_ += *chunk;

    std::vector<JournalEntry> entries;
    for (Row& row : decode_rows(unfinished_)) {
        const auto* kind = std::ranges::find(kind_names, row.front());
        if (row.size() != 4 || kind == kind_names.end()) continue;
        entries.push_back({JournalEntry::Kind(kind - kind_names.begin()), row[1], row[2], std::move(row[3])});
    }
    unfinished_.erase(0, unfinished_.rfind('\n') + 1);
    return entries;
}

}  // namespace pycudadbg::core
