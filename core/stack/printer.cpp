#include "core/stack/printer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

using Ink = TextStyle::Ink;

constexpr std::size_t repeats_shown = 3;
constexpr std::size_t longest_cycle = 32;
constexpr std::size_t most_rows_at_each_end = 500;
constexpr std::size_t origins_named = 3;

std::string language_label(Language language, const TextStyle& style) {
    switch (language) {
        case Language::cuda: return style.paint(Ink::green, "cuda  ");
        case Language::native: return style.paint(Ink::blue, "c++   ");
        case Language::python: return style.paint(Ink::yellow, "python");
    }
    return {};
}

std::string place(const Frame& frame, const TextStyle& style) {
    if (frame.file.empty())
        return frame.library_path.empty() ? "" : " in " + printable(frame.library_path.filename().native());
    const std::string line = frame.line > 0 ? fmt::format(":{}", frame.line) : "";
    return " at " + style.paint(Ink::cyan, style.path(frame.file) + line);
}

// "libtorch_cpu" for libtorch_cpu.so.2, and a Python file's name. Our own libraries tell the user nothing.
std::string origin(const Frame& frame) {
    if (is_runtime_library(frame.library_path)) return {};
    if (frame.library_path.empty()) return frame.file.filename();
    const std::string name = frame.library_path.filename();
    return name.substr(0, std::min(name.find(".so"), name.find(".cpython")));
}

std::string aside(std::string_view text, const TextStyle& style) {
    return fmt::format("{:7}{}\n", "", style.paint(Ink::dim, printable(text)));
}

bool is_same_place(const Frame& one, const Frame& other) {
    return one.line == other.line && one.function == other.function && one.file == other.file;
}

class StackPrinter {
public:
    StackPrinter(const Stack& stack, std::optional<std::size_t> selected, bool with_glue, const TextStyle& style)
        : stack_(stack),
          selected_(selected),
          with_glue_(with_glue || std::ranges::none_of(stack.frames, &Frame::user)),
          folds_repeats_(!with_glue),
          style_(style) {}

    std::string print() {
        std::size_t at = 0;
        for (const Seam& seam : stack_.seams) {
            print_frames(std::exchange(at, seam.before_frame), seam.before_frame);
            text_ += aside(fmt::format("[{}]", seam.text), style_);
        }
        print_frames(at, stack_.frames.size());
        return std::move(text_);
    }

private:
    // Frame 0 is where the program is, so it is shown unless it is ours. So is the innermost Python frame,
    // if there is no prompt from which to look at it.
    [[nodiscard]] bool is_shown(std::size_t index) const {
        return with_glue_ || (index == 0 && !is_runtime_library(stack_.frames[0].library_path)) ||
               index == selected_.value_or(first_python_) || stack_.frames[index].user;
    }

    // A frame that is shown, and how many that would be shown after it are folded away.
    struct Row {
        std::size_t frame = 0;
        std::size_t repeats = 0;
        std::size_t end = 0;  // The frame after all of those.
    };

    // How many of the frames, from the first, go round a cycle of this length.
    [[nodiscard]] std::size_t length_of_run(std::span<const std::size_t> shown, std::size_t cycle) const {
        std::size_t length = 1;
        while (length < shown.size() && shown[length] != selected_ &&
               (length < cycle || is_same_place(stack_.frames[shown[length]], stack_.frames[shown[length - cycle]])))
            ++length;
        return length;
    }

    [[nodiscard]] std::vector<Row> fold_recursion(std::span<const std::size_t> shown) const {
        std::vector<Row> rows;
        while (!shown.empty()) {
            std::size_t kept = 1;
            std::size_t length = 1;
            for (std::size_t cycle = 1; folds_repeats_ && cycle <= longest_cycle; ++cycle) {
                const std::size_t run = length_of_run(shown, cycle);
                if (run <= std::max(length, repeats_shown * cycle)) continue;
                kept = repeats_shown * cycle;
                length = run;
            }
            for (const std::size_t frame : shown.first(kept)) rows.push_back({frame, 0, frame + 1});
            rows.back() = {rows.back().frame, length - kept, shown[length - 1] + 1};
            shown = shown.subspan(length);
        }
        return rows;
    }

    void print_frames(std::size_t at, std::size_t end) {
        std::vector<std::size_t> shown;
        for (std::size_t index = at; index < end; ++index) {
            if (is_shown(index)) shown.push_back(index);
        }
        const std::vector<Row> rows = fold_recursion(shown);
        bool has_skipped = false;
        for (std::size_t i = 0; i < rows.size(); ++i) {
            const Row& row = rows[i];
            // A recursion that has no pattern.
            if (folds_repeats_ && std::min(i, rows.size() - 1 - i) >= most_rows_at_each_end && row.frame != selected_) {
                has_skipped = true;
                continue;
            }
            if (std::exchange(has_skipped, false)) {
                text_ += aside(fmt::format("... {} more frames", row.frame - at), style_);
            } else {
                print_glue(at, row.frame);
            }
            std::string line = format_frame(stack_.frames[row.frame], row.frame, style_);
            if (row.frame == selected_) line.front() = '>';
            text_ += line;
            if (row.repeats > 0) text_ += aside(fmt::format("... {} more of the same", row.repeats), style_);
            at = row.end;
        }
        print_glue(at, end);
    }

    void print_glue(std::size_t begin, std::size_t end) {
        if (begin < end)
            text_ += aside("... " + describe_glue(std::span(stack_.frames).subspan(begin, end - begin)), style_);
    }

    const Stack& stack_;
    std::optional<std::size_t> selected_;
    std::size_t first_python_ = static_cast<std::size_t>(
        std::ranges::find(stack_.frames, Language::python, &Frame::language) - stack_.frames.begin());
    bool with_glue_;
    bool folds_repeats_;
    const TextStyle& style_;
    std::string text_;
};

}  // namespace

std::string TextStyle::paint(Ink ink, std::string_view text) const {
    return colour ? fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(ink), text) : std::string(text);
}

std::string TextStyle::path(const Path& file) const {
    return printable((is_inside(file, folder) ? file.lexically_relative(folder) : file).native());
}

std::string describe(const Frame& frame, const TextStyle& style) {
    const std::string name = frame.function.empty() ? fmt::format("{:#x}", frame.pc.value) : printable(frame.function);
    return (frame.user ? style.paint(Ink::bold, name) : name) + place(frame, style);
}

std::string users_line(const Stack& stack, const TextStyle& style) {
    const Frame frame = users_frame(stack);
    return frame.file.empty() ? "" : style.paint(Ink::cyan, fmt::format("{}:{}", style.path(frame.file), frame.line));
}

std::string describe_glue(std::span<const Frame> frames) {
    std::vector<std::string> origins;
    for (const Frame& frame : frames) {
        std::string name = origin(frame);
        if (name.empty() || std::ranges::find(origins, name) != origins.end()) continue;
        origins.push_back(origins.size() < origins_named ? std::move(name) : "...");
        if (origins.size() > origins_named) break;
    }
    const std::string from = origins.empty() ? "" : fmt::format(" ({})", join(origins, ", "));
    return fmt::format("{} glue frame{}{}", frames.size(), frames.size() == 1 ? "" : "s", from);
}

std::string format_frame(const Frame& frame, std::size_t number, const TextStyle& style) {
    return fmt::format("  #{:<3} {} {}\n", number, language_label(frame.language, style), describe(frame, style));
}

std::string format_stack(const Stack& stack, std::optional<std::size_t> selected, bool with_glue,
                         const TextStyle& style) {
    return StackPrinter(stack, selected, with_glue, style).print();
}

}  // namespace pycudadbg::core
