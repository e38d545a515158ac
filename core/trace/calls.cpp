#include "core/trace/calls.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "core/cuda/cuda_names.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// Each word is a letter for how to show an argument, and its name: x an address or handle, u a size, i an int,
// a an attribute, d three dimensions, t the call's interned item, which is no argument, and - one that is not shown.
struct Signature {
    std::string_view name;
    std::string_view arguments;
};

constexpr std::string_view launch_arguments = "t:kernel d:grid d:block u:shared x:stream";
constexpr auto signatures = std::to_array<Signature>({
    {"cuCtxSetCurrent", "x:context"},
    {"cuDeviceGet", "- i:ordinal"},
    {"cuDeviceGetAttribute", "- a:attribute i:device"},
    {"cuDeviceGetName", "- - i:device"},
    {"cuDevicePrimaryCtxRetain", "- i:device"},
    {"cuDeviceTotalMem", "- i:device"},
    {"cuEventQuery", "x:event"},
    {"cuEventRecord", "x:event x:stream"},
    {"cuEventSynchronize", "x:event"},
    {"cuGetProcAddress", "t:symbol - - i:version"},
    {"cuGraphLaunch", "x:graph x:stream"},
    {"cuInit", "i:flags"},
    {"cuLaunchCooperativeKernel", launch_arguments},
    {"cuLaunchKernel", launch_arguments},
    {"cuLaunchKernelEx", launch_arguments},
    {"cuLibraryGetKernel", "t:name - x:library"},
    {"cuMemAlloc", "x:address u:bytes"},
    {"cuMemAllocAsync", "x:address u:bytes x:stream"},
    {"cuMemAllocHost", "x:address u:bytes"},
    {"cuMemAllocManaged", "x:address u:bytes i:flags"},
    {"cuMemCreate", "- u:bytes"},
    {"cuMemFree", "x:address"},
    {"cuMemFreeAsync", "x:address x:stream"},
    {"cuMemFreeHost", "x:address"},
    {"cuMemHostAlloc", "x:address u:bytes i:flags"},
    {"cuMemcpy", "x:to x:from u:bytes"},
    {"cuMemcpyAsync", "x:to x:from u:bytes x:stream"},
    {"cuMemcpyDtoD", "x:to x:from u:bytes"},
    {"cuMemcpyDtoDAsync", "x:to x:from u:bytes x:stream"},
    {"cuMemcpyDtoH", "x:to x:from u:bytes"},
    {"cuMemcpyDtoHAsync", "x:to x:from u:bytes x:stream"},
    {"cuMemcpyHtoD", "x:to x:from u:bytes"},
    {"cuMemcpyHtoDAsync", "x:to x:from u:bytes x:stream"},
    {"cuMemsetD32", "x:to i:value u:count"},
    {"cuMemsetD32Async", "x:to i:value u:count x:stream"},
    {"cuMemsetD8", "x:to i:value u:count"},
    {"cuMemsetD8Async", "x:to i:value u:count x:stream"},
    {"cuModuleGetFunction", "t:name - x:module"},
    {"cuStreamBeginCapture", "x:stream"},
    {"cuStreamDestroy", "x:stream"},
    {"cuStreamEndCapture", "x:stream"},
    {"cuStreamQuery", "x:stream"},
    {"cuStreamSynchronize", "x:stream"},
    {"cuStreamWaitEvent", "x:stream x:event"},
});
static_assert(std::ranges::is_sorted(signatures, {}, &Signature::name));

// The sites come costliest first. Those with an empty key are left out.
template <class Key>
std::vector<CostRow> rows_by(const std::vector<CostRow>& sites, Key key_of) {
    std::vector<CostRow> rows;
    std::map<std::string, std::size_t> positions;
    for (const CostRow& each : sites) {
        const std::string key = key_of(each.site);
        if (key.empty()) continue;
        const auto [position, is_new] = positions.try_emplace(key, rows.size());
        CostRow& row = is_new ? rows.emplace_back(CostRow{each.site, {}}) : rows[position->second];
        row.cost.add(each.cost);
        const std::string& caller = each.site.runtime_call;
        if (!caller.empty() && std::ranges::count(row.runtime_calls, caller) == 0) row.runtime_calls.push_back(caller);
    }
    std::ranges::stable_sort(rows, std::greater(), [](const CostRow& row) { return row.cost.total_ns; });
    return rows;
}

}  // namespace

std::string describe_arguments(std::string_view name, const call_log::Call& call, std::string_view text) {
    const auto* signature = std::ranges::lower_bound(signatures, name, {}, &Signature::name);
    if (signature == signatures.end() || signature->name != name) return {};
    std::span<const std::uint64_t> rest = call.arguments;
    const auto take = [&](std::size_t count) { return std::exchange(rest, rest.subspan(count)).first(count); };
    const auto shown = [&](char form) -> std::string {
        switch (form) {
            case 'x': return fmt::format("{:#x}", take(1)[0]);
            case 'u': return std::to_string(take(1)[0]);
            case 'a': return cuda_attribute_name(static_cast<int>(take(1)[0]));
            case 'd': return fmt::format("({})", join(take(3), ","));
            case 't': return std::string(text);
            default: return std::to_string(static_cast<int>(take(1)[0]));
        }
    };
    std::vector<std::string> parts;
    for (const std::string_view word : split(signature->arguments, ' ')) {
        const std::string value = shown(word.front());
        if (word != "-") parts.push_back(fmt::format("{}={}", word.substr(2), value));
    }
    return join(parts, ", ");
}

void CallCost::add(const CallCost& other) {
    count += other.count;
    errors += other.errors;
    total_ns += other.total_ns;
    longest_ns = std::max(longest_ns, other.longest_ns);
}

TraceSummary summarize_calls(std::vector<CostRow> sites) {
    std::ranges::stable_sort(sites, std::greater(), [](const CostRow& row) { return row.cost.total_ns; });
    const auto line_and_call = [](const CallSite& site) {
        return site.line.file.empty() ? ""
                                      : fmt::format("{} {} {}", site.name, site.line.line, site.line.file.string());
    };
    return {.calls = rows_by(sites, [](const CallSite& site) { return site.name; }),
            .lines = rows_by(sites, line_and_call),
            .kernels = rows_by(sites, [](const CallSite& site) { return site.kernel; })};
}

}  // namespace pycudadbg::core
