#include "gdb/stack/native_frames.hpp"

#include <algorithm>
#include <functional>

#include "core/binary/function_name.hpp"
#include "core/stack/merge.hpp"

namespace pycudadbg::gdb {
namespace {

// gdb shows a frame for each tail call that it can infer, and one for a call that it makes itself.
constexpr std::size_t most_extra_frames = 8;

// For a source that is not where it was, gdb takes any file of that name from its own folder.
core::Path source_of(const core::MachineFrame& machine, const core::Path& named) {
    const core::DebugInfo* debug_info = machine.library ? machine.library->debug_info() : nullptr;
    if (debug_info == nullptr) return named.lexically_normal();
    const core::Path& source = debug_info->source_named(named, machine.code().value - machine.library->load_bias());
    return source.empty() ? named.lexically_normal() : source;
}

std::vector<core::Frame> outline_frames(const core::MachineFrame& machine, ThreadNumber thread,
                                        core::FrameNamer* namer) {
    auto frames = namer != nullptr ? namer->frames_for(machine) : std::vector{core::bare_frame(machine)};
    for (core::Frame& frame : frames) frame.debugger_thread = core::number(thread);
    return frames;
}

std::vector<core::Frame> described_frames(const core::MachineFrame& machine, const MiValue& listed, ThreadNumber thread,
                                          core::FrameNamer* namer) {
    // With no source line, gdb names a frame after the nearest symbol, however far away that is.
    const bool has_line = !listed["fullname"].empty();
    auto frames = outline_frames(machine, thread, has_line ? nullptr : namer);
    core::Frame& frame = frames.back();
    frame.debugger_level = listed["level"].integer();
    if (!has_line) return frames;
    // gdb calls a lambda "operator()" alone, where its symbol says whose it is.
    const std::string name = core::short_function_name(listed["func"].text);
    if (!frame.function.ends_with("::" + name)) frame.function = name;
    frame.file = source_of(machine, listed["fullname"].text);
    frame.line = listed["line"].integer().value_or(0);
    return frames;
}

template <class Item, class Predicate>
std::span<const Item> take_while(std::span<const Item>& items, Predicate predicate) {
    const auto count = static_cast<std::size_t>(std::ranges::find_if_not(items, predicate) - items.begin());
    return std::exchange(items, items.subspan(count)).first(count);
}

}  // namespace

std::vector<core::Frame> native_frames(std::span<const core::MachineFrame> unwound, std::span<const MiValue> listed,
                                       ThreadNumber thread, core::FrameNamer* namer) {
    std::vector<core::Frame> frames;
    while (!unwound.empty()) {
        // Direct recursion repeats an address in both lists, and inlining repeats it in the debugger's.
        const core::Address pc = unwound.front().pc;
        const auto is_here = [pc](const MiValue& frame) { return frame["addr"].address() == pc; };
        const auto calls = take_while(unwound, [pc](const core::MachineFrame& frame) { return frame.pc == pc; });
        if (std::ranges::none_of(listed.first(std::min(listed.size(), most_extra_frames + 1)), is_here)) listed = {};
        take_while(listed, std::not_fn(is_here));
        const auto descriptions = take_while(listed, is_here);

        // The debugger's list may end in the middle of a recursion, and then does not tell how many frames a call has.
        const bool is_cut = namer != nullptr && listed.empty() && calls.size() > 1;
        const std::size_t per_call = is_cut ? outline_frames(calls.front(), thread, namer).size()
                                            : std::max<std::size_t>(1, descriptions.size() / calls.size());
        const std::size_t described_calls = std::min(descriptions.size() / per_call, calls.size());
        const std::size_t used = described_calls == calls.size() ? descriptions.size() : described_calls * per_call;
        for (std::size_t i = 0; i < used; ++i) {
            const core::MachineFrame& call = calls[std::min(i / per_call, calls.size() - 1)];
            std::ranges::move(described_frames(call, descriptions[i], thread, per_call == 1 ? namer : nullptr),
                              std::back_inserter(frames));
        }
        for (const core::MachineFrame& call : calls.subspan(described_calls))
            std::ranges::move(outline_frames(call, thread, namer), std::back_inserter(frames));
    }
    return frames;
}

}  // namespace pycudadbg::gdb
