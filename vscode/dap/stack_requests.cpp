#include <fmt/core.h>

#include <algorithm>

#include "core/process/proc.hpp"
#include "core/stack/printer.hpp"
#include "core/util/text.hpp"
#include "vscode/dap/requests.hpp"

namespace pycudadbg::vscode::dap::requests {
namespace {

// A frame, or a label that stands before it.
struct Row {
    std::size_t frame;
    std::string label{};
};

// VS Code asks for twenty rows, and PyTorch alone puts thirty frames between the user's Python and C++.
std::vector<Row> rows_of(const core::Stack& stack, bool folds_glue) {
    constexpr std::size_t longest_unfolded = 3;
    const std::span<const core::Frame> frames(stack.frames);
    folds_glue = folds_glue && std::ranges::any_of(frames, &core::Frame::user);
    std::vector<Row> rows;
    auto seam = stack.seams.begin();
    for (std::size_t index = 0; index <= frames.size();) {
        for (; seam != stack.seams.end() && seam->before_frame <= index; ++seam) rows.push_back({index, seam->text});
        if (index == frames.size()) break;
        const auto rest = frames.first(seam == stack.seams.end() ? frames.size() : seam->before_frame).subspan(index);
        const auto glue =
            rest.first(static_cast<std::size_t>(std::ranges::find_if(rest, &core::Frame::user) - rest.begin()));
        // Frame 0 is where the program is, so it is shown whoever's it is.
        const bool is_folded = folds_glue && index > 0 && glue.size() > longest_unfolded;
        rows.push_back({index, is_folded ? core::describe_glue(glue) : ""});
        index += is_folded ? glue.size() : 1;
    }
    return rows;
}

Json frame_entry(const core::Frame& frame, int id, const gdb::View& view, Adapter& adapter) {
    Json entry = {{"id", id},
                  {"name", frame.function.empty() ? fmt::format("{:#x}", frame.pc.value) : frame.function},
                  {"line", 0},
                  {"column", 0},
                  {"presentationHint", frame.user ? "normal" : "subtle"}};
    const core::Path path = core::through_root(view.root, frame.file);
    if (frame.source || (frame.file.is_absolute() && (frame.user || core::is_file(path)))) {
        entry.update({{"line", frame.line}, {"column", adapter.abilities()->first_column}});
        entry["source"] = {{"name", frame.file.filename()}, {"path", frame.source ? frame.file : path}};
        if (frame.source) entry["source"]["sourceReference"] = adapter.sources().number_of(*frame.source);
        if (!frame.user) entry["source"]["presentationHint"] = "deemphasize";
    } else if (frame.library) {
        entry["name"] =
            fmt::format("{} in {}", entry["name"].get<std::string>(), frame.library->path().filename().string());
    }
    return entry;
}

}  // namespace

Json threads(Adapter& adapter, const Json& /*arguments*/) {
    Json list = Json::array();
    if (adapter.job() == nullptr) return {{"threads", list}};
    if (const auto gpu = adapter.is_stopped() ? adapter.console().focus().gpu_thread() : std::nullopt) {
        list.push_back({{"id", ThreadId::gpu},
                        {"name", fmt::format("GPU block ({}) thread ({})", core::join(gpu->block, ","),
                                             core::join(gpu->thread, ","))}});
    }
    for (const gdb::ThreadSummary& thread : adapter.job()->ask(gdb::request::ListThreads{adapter.process()}))
        list.push_back({{"id", thread.id}, {"name", fmt::format("{} {}", thread.name, core::number(thread.id))}});
    return {{"threads", list}};
}

Json stack_trace(Adapter& adapter, const Json& arguments) {
    const gdb::ThreadId thread = thread_named(arguments.at("threadId"), adapter.console().focus());
    const gdb::View view = adapter.ask(gdb::request::ReadStack{{thread}});
    const std::vector<Row> rows = rows_of(view.stack, adapter.folds_glue());
    const std::size_t first = std::min<std::size_t>(arguments.value("startFrame", 0U), rows.size());
    const std::size_t levels = arguments.value("levels", 0U);
    Json entries = Json::array();
    for (const Row& row :
         std::span(rows).subspan(first, levels == 0 ? std::dynamic_extent : std::min(levels, rows.size() - first))) {
        const int id = adapter.frames().add(view.frame_id(row.frame));
        const Json label = {{"id", id}, {"name", row.label}, {"line", 0}, {"column", 0}, {"presentationHint", "label"}};
        entries.push_back(row.label.empty() ? frame_entry(view.stack.frames[row.frame], id, view, adapter) : label);
    }
    return {{"stackFrames", entries}, {"totalFrames", rows.size()}};
}

Json source(Adapter& adapter, const Json& arguments) {
    return {{"content", adapter.sources().text_of(arguments.at("sourceReference"))}, {"mimeType", "text/x-python"}};
}

Json exception_info(Adapter& adapter, const Json& /*arguments*/) {
    adapter.require_stop();
    if (adapter.exception().is_null()) throw gdb::refusal("the program has not stopped for an exception");
    return adapter.exception();
}

Json set_gpu_focus(Adapter& adapter, const Json& arguments) {
    gdb::Focus& focus = adapter.console().focus();
    focus.move_to(adapter.ask(gdb::request::FindGpuThread{focus.process(), focus.gpu_thread(), arguments.at("focus")})
                      .frame_id());
    adapter.show_focus_again();
    return nullptr;
}

}  // namespace pycudadbg::vscode::dap::requests
