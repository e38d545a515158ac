#include "vscode/dap/handles.hpp"

#include <algorithm>

#include "core/util/text.hpp"
#include "gdb/api/errors.hpp"

namespace pycudadbg::vscode::dap {

ThreadId thread_in(const gdb::View& view) { return view.gpu ? ThreadId::gpu : ThreadId{core::number(view.os_thread)}; }

gdb::ThreadId thread_named(ThreadId thread, gdb::Focus& focus) {
    if (thread != ThreadId::gpu) return {focus.process(), core::OsThreadId{core::number(thread)}};
    if (const auto gpu = focus.gpu_thread()) return {focus.process(), *gpu};
    throw gdb::refusal("no kernel is running under this debugger", "stop in a kernel first");
}

int SourceTexts::number_of(const std::vector<std::string>& lines) {
    std::string text = core::join(lines, "\n") + '\n';
    const auto index = std::ranges::find(texts_, text) - texts_.begin();
    if (index == std::ssize(texts_)) texts_.push_back(std::move(text));
    return static_cast<int>(index) + 1;
}

const std::string& SourceTexts::text_of(int number) const {
    if (number < 1 || number > std::ssize(texts_)) throw gdb::refusal("there is no such source");
    return texts_[static_cast<std::size_t>(number - 1)];
}

}  // namespace pycudadbg::vscode::dap
