// The launcher's side of one process's record.
#pragma once

#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/launch/runtime_link.hpp"
#include "core/python/layout.hpp"
#include "core/stack/stack.hpp"
#include "core/util/bytes.hpp"
#include "runtime/shared/call_log.hpp"

namespace pycudadbg::core {

class SharedRecord {
public:
    // For a report with the topic record_offered, before that is answered. Null, with a finding, if the memory cannot
    // be had.
    static std::unique_ptr<SharedRecord> accept(const RuntimeReport& offer, const record::Settings& settings,
                                                const FindingSink& report);

    SharedRecord(ProcessId pid, int id, record::Record& record) : pid_(pid), id_(id), record_(record) {}
    SharedRecord(const SharedRecord&) = delete;
    SharedRecord& operator=(const SharedRecord&) = delete;
    ~SharedRecord();

    [[nodiscard]] ProcessId pid() const { return pid_; }
    [[nodiscard]] record::Record& raw() const { return record_; }

    // False once the process has ended, or become another program.
    [[nodiscard]] bool is_in_use() const;

    // Nothing if there is none, or it has been overwritten.
    [[nodiscard]] std::optional<std::string> note(record::NoteId id) const;

    template <class Item>
    [[nodiscard]] std::vector<Item> items_in(record::NoteId id) const {
        return items_of<Item>(note(id).value_or(""));
    }

    [[nodiscard]] Stack python_stack(record::NoteId id) const;
    [[nodiscard]] std::string entry_point_name(std::uint64_t index) const;

private:
    void describe_python(const FindingSink& report);
    [[nodiscard]] std::optional<Frame> python_frame(const record::PythonFrame& frame) const;

    ProcessId pid_;
    int id_;
    record::Record& record_;
    PythonLayout::Lines line_format_{};
};

// Nothing if it is not whole.
template <class Item, std::size_t Size>
std::optional<Item> copy_from(record::Ring<Item, Size>& ring, std::uint64_t sequence) {
    const Item* item = ring.find(sequence);
    if (item == nullptr) return std::nullopt;
    const Item copy = *item;
    std::atomic_thread_fence(std::memory_order_acquire);
    return ring.find(sequence) == nullptr ? std::nullopt : std::optional(copy);
}

template <std::size_t Size>
std::string text_in(const std::array<char, Size>& text) {
    return {text.data(), strnlen(text.data(), Size)};
}

}  // namespace pycudadbg::core
