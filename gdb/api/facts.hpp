// What a command has said in words, again as data for a program to read.
#pragma once

#include <variant>

#include "core/array/array.hpp"
#include "core/cuda/allocation.hpp"
#include "gdb/api/breakpoints.hpp"
#include "gdb/api/ids.hpp"

namespace pycudadbg::gdb {

struct ThreadSummary {
    core::OsThreadId id{};
    std::string name;  // Python's, if it has one.
    // Only with their places.
    ThreadNumber number{};
    std::optional<core::Frame> frame{};  // The user's innermost, else the innermost.
};

struct LibrarySummary {
    core::Path path;
    core::AddressRange range;
    bool has_debug_info = false;
    bool has_symbols_read = false;
};

struct SavedArray {
    core::Array array;
    std::string written_type;  // Another than its own, if NumPy lacks that.
};

// Their references hold only while the listener runs.
struct BreakpointFact {
    const Breakpoint& breakpoint;
    const std::vector<std::string>& commands;
};

struct ThreadFact {
    const ThreadSummary& thread;
    bool is_in_focus = false;
};

struct FrameFact {
    const core::Frame& frame;
    std::size_t index = 0;
};

struct DisplayFact {
    int number = 0;
    std::string_view format;
    std::string_view expression;
};

struct AllocationFact {
    core::Address address;
    const core::Allocation& allocation;
};

struct SavedArrayFact {
    core::Path file;
    const SavedArray& saved;
};

using Fact =
    std::variant<BreakpointFact, ThreadFact, FrameFact, DisplayFact, AllocationFact, SavedArrayFact, LibrarySummary>;

}  // namespace pycudadbg::gdb
