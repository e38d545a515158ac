// How requests and events name a process, a thread and a frame.
#pragma once

#include <string>
#include <variant>

#include "core/binary/device_names.hpp"
#include "core/util/ids.hpp"

namespace pycudadbg::gdb {

// In the order in which a run's processes started, from 1.
enum class ProcessNumber : int {};
// The debugger's own number for a host thread.
enum class ThreadNumber : int {};

struct GpuThread {
    int kernel = 0;
    core::GpuIndex block{};
    core::GpuIndex thread{};
    bool operator==(const GpuThread&) const = default;
};

// The same as a thread knows itself, by the GPU's own number for its launch.
struct GridThread {
    int device = 0;
    std::uint64_t grid = 0;
    core::GpuIndex block{};
    core::GpuIndex thread{};
};

// As the `cuda` command takes it.
std::string coordinates(const GpuThread& thread);

struct ThreadId {
    ProcessNumber process{};
    std::variant<core::OsThreadId, ThreadNumber, GpuThread> name{};
    bool operator==(const ThreadId&) const = default;
};

// It holds until its process next runs. With a thread alone, it is that thread's innermost frame of the user's.
struct FrameId {
    ThreadId thread;
    std::optional<std::size_t> index{};
    // Symbols that are read later can bring inlined frames, and so new numbers. These then find it again.
    std::size_t depth = 0;
    core::AddressRange extent{};
    core::Address python_frame{};
    std::size_t inlining = 0;  // How many frames further out have the same extent.
    bool operator==(const FrameId&) const = default;
};

}  // namespace pycudadbg::gdb
