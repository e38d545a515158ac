#include "gdb/values/gpu_fence.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/process/proc.hpp"
#include "core/util/expression.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::gdb {
namespace {

constexpr std::uint64_t least_gpu_reservation = 2U << 20U;
constexpr std::size_t most_copies = 1000;

void append_texts(const MiValue& value, std::string& texts) {
    texts += value.text + '\n';
    for (const MiValue& item : value.items) append_texts(item, texts);
}

bool is_in_any(const std::vector<core::AddressRange>& ranges, core::Address address) {
    return std::ranges::any_of(ranges, [&](const core::AddressRange& range) { return range.contains(address); });
}

}  // namespace

bool GpuFence::is_needed() const {
    return pid_ != core::no_process && std::ranges::any_of(libraries_.loaded(), &core::Library::is_gpu_driver);
}

void GpuFence::while_up(const std::function<void()>& work) {
    if (!fenced_.empty() || !is_needed()) return work();
    try {
        raise();
        work();
    } catch (const core::RequestError&) {
        lower();
        throw;
    }
    lower();
}

Reply GpuFence::with_gpu_values(const std::function<Reply()>& ask) {
    while (true) {
        Reply reply = ask();
        if (fenced_.empty()) return reply;
        std::string texts = reply.error.value_or("") + '\n' + reply.output;
        append_texts(reply.results, texts);
        const std::size_t copies = copied_.size();
        for (const core::Address address : failures_in(texts)) copy_around(address);
        if (copied_.size() == copies) return reply;
    }
}

Reply GpuFence::console_for_user(std::string_view command, std::string_view expression) {
    const auto ask = [&] { return debugger_.try_console_for_user(command); };
    Reply reply = core::is_repeatable(expression) ? with_gpu_values(ask) : ask();
    if (reply.error) throw debuggers_refusal(*reply.error, remedy_for(*reply.error));
    return reply;
}

std::string GpuFence::remedy_for(std::string_view error) const {
    if (failures_in(error).empty()) return {};
    if (!debugger_.program().is_cuda) return "if that is the GPU's memory, use `--debugger cuda-gdb`";
    return "to write to the GPU's memory, or read it beside a call or an assignment, cast: `((@global float*)p)[3]`";
}

// The debugger knows only regions that it may access, so they are all the rest.
void GpuFence::raise() {
    core::Address open_from;
    for (const core::Mapping& mapping : core::read_mappings(pid_)) {
        const core::AddressRange range = mapping.range;
        if (mapping.readable || !mapping.name.empty() || range.end.value - range.begin.value < least_gpu_reservation)
            continue;
        fenced_.push_back(range);
        if (open_from < range.begin) allow({open_from, range.begin});
        open_from = range.end;
    }
    if (!fenced_.empty()) allow({open_from, {}});  // To the end.
}

void GpuFence::lower() {
    for (const core::AddressRange& range : std::exchange(copied_, {}))
        core::write_memory(pid_, range.begin, std::vector<std::byte>(range.end.value - range.begin.value));
    if (!std::exchange(fenced_, {}).empty()) debugger_.try_console("delete mem");
}

std::vector<core::Address> GpuFence::failures_in(std::string_view text) const {
    constexpr std::string_view complaint = "Cannot access memory at address 0x";
    std::vector<core::Address> addresses;
    for (std::size_t at = 0; (at = text.find(complaint)) != std::string_view::npos;) {
        text.remove_prefix(at + complaint.size());
        const auto digits = text.substr(0, text.find_first_not_of("0123456789abcdef"));
        const core::Address address{core::parse_number<std::uint64_t>(digits, 16).value_or(0)};
        if (is_in_any(fenced_, address)) {
            addresses.push_back(address);
        } else if (is_on_gpu(pid_, address)) {
            debugger_.use_gpu();  // It is managed memory, which cuda-gdb reads by itself.
        }
    }
    return addresses;
}

// A whole page can reach past the end of the allocation, and is then refused.
void GpuFence::copy_around(core::Address address) {
    if (!debugger_.program().is_cuda || is_in_any(copied_, address) || copied_.size() == most_copies) return;
    for (const std::uint64_t size : {4096, 256, 16, 1}) {
        const core::Address start{address.value / size * size};
        const auto bytes = core::load_all<std::byte>(gpu_, start, size);
        if (bytes.empty() || !core::write_memory(pid_, start, bytes)) continue;
        return allow(copied_.emplace_back(core::AddressRange{start, start + size}));
    }
}

void GpuFence::allow(core::AddressRange range) {
    debugger_.console(fmt::format("mem {:#x} {:#x} rw", range.begin.value, range.end.value));
}

}  // namespace pycudadbg::gdb
