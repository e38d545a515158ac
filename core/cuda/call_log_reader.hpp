// The launcher's side of one process's call log.
#pragma once

#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/cuda/allocation.hpp"
#include "core/launch/runtime_link.hpp"
#include "core/python/layout.hpp"
#include "core/stack/stack.hpp"
#include "core/util/bytes.hpp"
#include "runtime/shared/call_log.hpp"

namespace pycudadbg::core {

// What the launch and the memory of a process that replays a capture stand for.
struct LaunchOrigin {
    Stack stack;
    std::vector<Allocation> allocations;
    std::map<Path, SourceLines> edited_sources{};  // As they were, for those of the kernel that have changed since.
};

class CallLogReader {
public:
    // For a report with the topic call_log_offered, before that is answered. Null, with a finding, if the memory cannot
    // be had.
    static std::unique_ptr<CallLogReader> accept(const RuntimeReport& offer, const call_log::Settings& settings,
                                                 const FindingSink& report);

    // That of a process that another pycudadbg has started. Null if it has none.
    static std::unique_ptr<CallLogReader> find_in(ProcessId pid);

    CallLogReader(ProcessId pid, int id, call_log::CallLog& log) : pid_(pid), id_(id), log_(log) {}
    CallLogReader(const CallLogReader&) = delete;
    CallLogReader& operator=(const CallLogReader&) = delete;
    ~CallLogReader();

    [[nodiscard]] ProcessId pid() const { return pid_; }
    [[nodiscard]] call_log::CallLog& raw() const { return log_; }

    // It must outlive this.
    void stand_for(const LaunchOrigin& origin) { origin_ = &origin; }
    [[nodiscard]] const LaunchOrigin* origin() const { return origin_; }  // Null unless it is a replay.

    // False once the process has ended, or become another program.
    [[nodiscard]] bool is_in_use() const;

    // Nothing if there is none, or it has been overwritten.
    [[nodiscard]] std::optional<std::string> interned(call_log::InternId id) const;

    template <class Item>
    [[nodiscard]] std::vector<Item> items_in(call_log::InternId id) const {
        return items_of<Item>(interned(id).value_or(""));
    }

    [[nodiscard]] Stack python_stack(call_log::InternId id) const;
    [[nodiscard]] Stack stack_of(const call_log::Launch& launch) const;
    // The objects whose forward methods are on a stack, outermost first.
    [[nodiscard]] std::vector<Address> modules_in(call_log::InternId stack) const;
    [[nodiscard]] const PythonLayout& layout() const { return layout_; }
    [[nodiscard]] std::string entry_point_name(std::uint64_t index) const;

private:
    void describe_python(const FindingSink& report);
    [[nodiscard]] std::optional<Frame> python_frame(const call_log::PythonFrame& frame) const;

    ProcessId pid_;
    int id_;
    call_log::CallLog& log_;
    PythonLayout layout_;
    const LaunchOrigin* origin_ = nullptr;
};

// Nothing if it is not whole.
template <class Item, std::size_t Size>
std::optional<Item> copy_from(call_log::Ring<Item, Size>& ring, std::uint64_t sequence) {
    const Item* item = ring.find(sequence);
    if (item == nullptr) return std::nullopt;
    const Item copy = *item;
    std::atomic_thread_fence(std::memory_order_acquire);
    return ring.find(sequence) == nullptr ? std::nullopt : std::optional(copy);
}

// Nothing if there is none, or it has been overwritten.
template <class Id, std::uint64_t Size>
std::optional<std::string> copy_from(const call_log::ByteRing<Id, Size>& ring, Id id) {
    const std::uint64_t start = static_cast<std::uint64_t>(id) - word_size;
    const std::string_view rest = bytes_of(ring.bytes).substr(start % Size);
    const auto size = first_of<std::uint64_t>(rest);
    if (id == Id{} || size > ring.largest || word_size + size > rest.size()) return std::nullopt;
    std::string content(rest.substr(word_size, size));
    return ring.head - start <= Size ? std::optional(std::move(content)) : std::nullopt;
}

// Those that are whole, oldest first. `visit` is also given each one's sequence number.
template <class Item, std::size_t Size>
void for_each_in(call_log::Ring<Item, Size>& ring, const auto& visit) {
    const std::uint64_t head = ring.head;
    for (std::uint64_t sequence = head - std::min<std::uint64_t>(head, Size); sequence < head; ++sequence) {
        if (const auto item = copy_from(ring, sequence)) visit(*item, sequence);
    }
}

template <std::size_t Size>
std::string text_in(const std::array<char, Size>& text) {
    return {text.data(), strnlen(text.data(), Size)};
}

}  // namespace pycudadbg::core
