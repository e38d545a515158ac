// Which Python stack put each node into its graph, from then until the graph is instantiated.
#pragma once

#include "runtime/cuda/entry_points.hpp"
#include "runtime/cuda/intern_pool.hpp"

namespace pycudadbg::runtime {

struct CaptureSite {
    std::uint64_t sequence = 0;
    std::int32_t thread = 0;  // 0 if the site is not known.
    InternId stack{};
    InternId backward_caller{};
};

// For a launch that has just gone into the graph that this stream is being captured into.
void note_captured_launch(std::uint64_t stream, const call_log::Launch& launch, std::uint64_t sequence);

// For a call that has added a kernel to a graph, or has cloned or destroyed one.
void follow_capture_sites(const EntryPoint& entry, const Arguments& arguments, std::uint64_t now);

CaptureSite capture_site_of(std::uint64_t graph, std::uint64_t node, std::uint64_t now);

}  // namespace pycudadbg::runtime
