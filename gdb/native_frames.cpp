#include "gdb/native_frames.hpp"

#include <algorithm>
#include <functional>

#include "core/binary/function_name.hpp"
#include "core/stack/merge.hpp"

namespace pycudadbg::gdb {
namespace {

// gdb shows a frame for each tail call that it can infer, and one for a call that it makes itself.
constexpr std::size_t most_extra_frames = 8;

core::Frame bare_frame(const core::MachineFrame& machine, ThreadNumber thread) {
    core::Frame frame = core::bare_frame(machine);
    frame.debugger_thread = core::number(thread);
    return frame;
}

core::Frame described_frame(const core::MachineFrame& machine, const MiValue& listed, ThreadNumber thread) {
    core::Frame frame = bare_frame(machine, thread);
    frame.debugger_level = listed["level"].integer();
    // With no source line, gdb names a frame after the nearest symbol, however far away that is.
    if (listed["fullname"].empty()) return frame;
    // gdb calls a lambda "operator()" alone, where its symbol says whose it is.
    const std::string name = core::short_function_name(listed["func"].text);
    if (!frame.function.ends_with("::" + name)) frame.function = name;
    // gdb has made it absolute, unless it is relative in the debug info and is not there.
    frame.file = core::Path(listed["fullname"].text).lexically_normal();
    frame.line = listed["line"].integer().value_or(0);
    return frame;
}

template <class Item, class Predicate>
std::span<const Item> take_while(std::span<const Item>& items, Predicate predicate) {
    const auto count = static_cast<std::size_t>(std::ranges::find_if_not(items, predicate) - items.begin());
    return std::exchange(items, items.subspan(count)).first(count);
}

}  // namespace

std::vector<core::Frame> native_frames(std::span<const core::MachineFrame> unwound, std::span<const MiValue> listed,
                                       ThreadNumber thread) {
    std::vector<core::Frame> frames;
    while (!unwound.empty()) {
        // Direct recursion repeats an address in both lists, and inlining repeats it in the debugger's.
        const core::Address pc = unwound.front().pc;
        const auto is_here = [pc](const MiValue& frame) { return frame["addr"].address() == pc; };
        const auto calls = take_while(unwound, [pc](const core::MachineFrame& frame) { return frame.pc == pc; });
        if (std::ranges::none_of(listed.first(std::min(listed.size(), most_extra_frames + 1)), is_here)) listed = {};
        take_while(listed, std::not_fn(is_here));
        const auto descriptions = take_while(listed, is_here);

        const std::size_t per_call = std::max<std::size_t>(1, descriptions.size() / calls.size());
        for (std::size_t i = 0; i < std::max(calls.size(), descriptions.size()); ++i) {
            const core::MachineFrame& call = calls[std::min(i / per_call, calls.size() - 1)];
            frames.push_back(i < descriptions.size() ? described_frame(call, descriptions[i], thread)
                                                     : bare_frame(call, thread));
        }
    }
    return frames;
}

}  // namespace pycudadbg::gdb
