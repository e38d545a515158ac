#include "core/jit/fused_lines.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr std::size_t most_lines_named = 12;

// "model.py:10, 11 and layers.py:4", for the innermost of the user's frames in each.
std::string users_lines_in(const std::vector<std::vector<Frame>>& traces, const UserCode& user_code) {
    std::set<std::pair<std::string, int>> places;
    for (const auto& trace : traces) {
        const auto users = std::find_if(trace.rbegin(), trace.rend(),
                                        [&](const Frame& frame) { return user_code.owns_source(frame.file); });
        if (trace.empty()) continue;
        const Frame& frame = users == trace.rend() ? trace.back() : *users;
        places.emplace(relative_if_inside(frame.file, user_code.project()), frame.line);
    }
    std::vector<std::string> names;
    for (const auto& [file, line] : places) {
        if (names.size() < most_lines_named) names.push_back(fmt::format("{}:{}", file, line));
    }
    return join(names, ", ") +
           (places.size() > names.size() ? fmt::format(" and {} more", places.size() - names.size()) : "");
}

void move_to_first_line(Frame& compiled, const std::vector<std::vector<Frame>>& traces) {
    std::set<int> lines;
    const std::string name = compiled.function.substr(compiled.function.rfind('.') + 1);
    for (const auto& trace : traces) {
        const auto own = std::ranges::find_if(
            trace, [&](const Frame& frame) { return frame.file == compiled.file && frame.function == name; });
        if (own != trace.end()) lines.insert(own->line);
    }
    if (!lines.empty()) compiled.line = *lines.begin();
}

}  // namespace

std::vector<Frame> traced_frames_in(std::string_view field) {
    std::vector<Frame> frames;
    for (const std::string_view row : split(field, '\n')) {
        const auto [line, rest] = split_word(row);
        const auto [function, file] = split_word(rest);
        if (!file.empty())
            frames.push_back({Language::python, std::string(function), Path(file).lexically_normal(),
                              parse_number<int>(line).value_or(0)});
    }
    return frames;
}

// One file serves every graph that has the same operations.
void FusedLines::add_file(std::span<const std::string> fields) {
    if (fields.size() < 2) return;
    File& file = files_[fields[0]];
    file.is_backward = fields[1] == "backward";
    const Operations operations(fields.begin() + 2, fields.end());
    file.is_shared = file.is_shared || (!file.all.empty() && file.all != operations);
    file.all.insert(operations.begin(), operations.end());
}

void FusedLines::add_launch(std::span<const std::string> fields) {
    if (fields.size() < 2) return;
    files_[fields[0]].by_launch[parse_number<int>(fields[1]).value_or(0)].insert(fields.begin() + 2, fields.end());
}

bool FusedLines::is_generated(const Path& file) const {
    return std::ranges::any_of(
        files_, [&](const auto& entry) { return is_inside(file, entry.first.parent_path().parent_path()); });
}

std::string FusedLines::explain(Stack& stack, const UserCode& user_code) const {
    const auto launch = std::ranges::find_if(stack.frames, [&](const Frame& frame) {
        return frame.language == Language::python && files_.contains(frame.file);
    });
    if (launch == stack.frames.end()) return {};
    const File& file = files_.at(launch->file);
    const bool is_exact = !file.is_shared && file.by_launch.contains(launch->line);
    std::vector<std::vector<Frame>> traces;
    std::ranges::transform(is_exact ? file.by_launch.at(launch->line) : file.all, std::back_inserter(traces),
                           traced_frames_in);
    const std::string lines = users_lines_in(traces, user_code);
    if (lines.empty()) return {};
    const auto compiled =
        std::find_if(launch, stack.frames.end(), [&](const Frame& frame) { return user_code.owns_source(frame.file); });
    if (compiled != stack.frames.end() && (is_exact || traces.size() == 1)) move_to_first_line(*compiled, traces);
    if (!is_exact)
        return fmt::format("torch.compile made this kernel {} some of {}",
                           file.is_backward ? "for the backward pass of" : "from", lines);
    return fmt::format("torch.compile fused {} into this kernel", lines);
}

}  // namespace pycudadbg::core
