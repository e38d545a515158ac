#include "cli/prompt/line_editor.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <histedit.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <cstdlib>
#include <cwchar>

#include "core/process/environment.hpp"
#include "core/util/hex.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::cli {
namespace {

constexpr int history_length = 1000;
constexpr std::size_t most_completions_listed = 60;

core::Path history_path() {
    const auto environment = core::Environment::current();
    core::Path state = environment.get("XDG_STATE_HOME");
    if (state.empty()) state = core::Path(environment.get("HOME")) / ".local/state";
    return state.is_absolute() ? state / "pycudadbg/history" : "";
}

// Containers often have no locale set, and libedit would then drop all but ASCII.
void use_wide_characters() {
    if (std::setlocale(LC_CTYPE, "") == nullptr || MB_CUR_MAX == 1) std::setlocale(LC_CTYPE, "C.UTF-8");
}

std::string_view common_prefix(const std::vector<std::string>& lines) {
    std::string_view common = lines.front();
    for (const std::string& line : lines) {
        auto length = static_cast<std::size_t>(std::ranges::mismatch(common, line).in1 - common.begin());
        while (length > 0 && length < line.size() && (line[length] & 0xc0) == 0x80) --length;  // A whole character.
        common = common.substr(0, length);
    }
    return common;
}

std::FILE* open_stream(const char* path) {
    std::FILE* stream = std::fopen(path, "r+e");
    core::checked(stream == nullptr ? -1 : 0, path);
    return stream;
}

std::optional<std::string> terminal_description(const core::Environment& environment) {
    const std::string name = environment.get("TERM");
    const std::string folders =
        fmt::format("{}:{}/.terminfo:{}:/etc/terminfo:/lib/terminfo:/usr/share/terminfo", environment.get("TERMINFO"),
                    environment.get("HOME"), environment.get("TERMINFO_DIRS"));
    for (const core::Path folder : core::split(folders, ':')) {
        if (auto found = folder.empty() ? std::nullopt : core::read_file(folder / name.substr(0, 1) / name))
            return found;
    }
    return std::nullopt;
}

// The wheel's ncurses cannot find the system's descriptions, so it is handed the one that it needs.
EditLine* start_editor(std::FILE* screen, std::FILE* messages) {
    constexpr const char* variable = "TERMINFO";
    const auto environment = core::Environment::current();
    if (const auto description = terminal_description(environment))
        setenv(variable, ("hex:" + core::in_hex(*description)).c_str(), 1);
    EditLine* editor = el_init("pycudadbg", screen, screen, messages);
    environment.has(variable) ? setenv(variable, environment.get(variable).c_str(), 1) : unsetenv(variable);
    return editor;
}

}  // namespace

LineEditor::LineEditor(core::EventLoop& loop, Completer completer)
    : loop_(loop),
      completer_(std::move(completer)),
      screen_(open_stream("/dev/tty"), std::fclose),
      discard_(open_stream("/dev/null"), std::fclose),
      keys_(core::checked(open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK), "/dev/tty")),
      history_file_(history_path()),
      history_(nullptr, history_end),
      editor_(nullptr, el_end) {
    use_wide_characters();
    HistEvent event;
    history_.reset(history_init());
    history(history_.get(), &event, H_SETSIZE, history_length);
    history(history_.get(), &event, H_SETUNIQUE, 1);
    history(history_.get(), &event, H_LOAD, history_file_.c_str());

    editor_.reset(start_editor(screen_.get(), discard_.get()));
    EditLine* editor = editor_.get();
    el_set(editor, EL_CLIENTDATA, this);
    el_set(editor, EL_EDITOR, "emacs");
    el_set(editor, EL_HIST, history, history_.get());
    el_set(
        editor, EL_PROMPT, +[](EditLine* asking) { return owner_of(asking).prompt_; });
    el_set(
        editor, EL_GETCFN, +[](EditLine* self, wchar_t* out) { return owner_of(self).next_character(*out); });
    el_set(
        editor, EL_ADDFN, "complete", "Complete",
        +[](EditLine* self, int /*key*/) { return owner_of(self).complete(); });
    el_set(editor, EL_BIND, "^I", "complete", nullptr);
    el_set(editor, EL_BIND, "^R", "em-inc-search-prev", nullptr);
    el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
    el_set(editor, EL_BIND, "\\e[3~", "ed-delete-next-char", nullptr);
}

LineEditor::~LineEditor() = default;

LineEditor::Outcome LineEditor::read(const char* prompt, const std::function<bool()>& should_abandon) {
    prompt_ = prompt;
    should_abandon_ = should_abandon;
    was_abandoned_ = false;
    el_set(editor_.get(), EL_PREP_TERM, 1);  // Or keys typed as the prompt appears would be cooked.
    int length = 0;
    const char* text = el_gets(editor_.get(), &length);
    if (text == nullptr || was_abandoned_) core::write_all(fileno(screen_.get()), "\n");
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    if (was_abandoned_) return {Outcome::Kind::abandoned};
    if (text == nullptr) return {Outcome::Kind::end_of_input};

    const std::string line(core::trim(text));
    if (!line.empty()) remember(line);
    return {Outcome::Kind::line, line};
}

void LineEditor::on_resize() { el_resize(editor_.get()); }

LineEditor& LineEditor::owner_of(editline* editor) {
    void* owner = nullptr;
    el_get(editor, EL_CLIENTDATA, &owner);
    return *static_cast<LineEditor*>(owner);
}

// 1 with a character, 0 at the end of input or when the line is abandoned.
int LineEditor::next_character(wchar_t& character) {
    character = 0;
    std::fflush(screen_.get());
    const auto waking = loop_.on_readable(keys_.get(), [] {});
    std::mbstate_t state{};
    while (!failure_ && !(was_abandoned_ = should_abandon_())) {
        // A byte at a time, so that what is typed ahead for the program stays in the terminal.
        char byte = 0;
        const auto count = ::read(keys_.get(), &byte, 1);
        if (count < 0 && errno == EAGAIN) {
            loop_.run_once();
            continue;
        }
        if (count <= 0) break;
        const std::size_t used = std::mbrtowc(&character, &byte, 1, &state);
        if (used <= 1) return 1;
        if (used == static_cast<std::size_t>(-1)) state = {};
    }
    return 0;
}

unsigned char LineEditor::complete() {
    const LineInfo* buffer = el_line(editor_.get());
    const std::string typed(buffer->buffer, buffer->cursor);
    std::vector<std::string> lines;
    try {
        lines = completer_(typed);
    } catch (...) {
        failure_ = std::current_exception();
    }
    std::erase_if(lines, [&](const std::string& line) { return !line.starts_with(typed); });
    std::ranges::sort(lines);
    lines.erase(std::ranges::unique(lines).begin(), lines.end());
    if (lines.empty()) return CC_REFRESH_BEEP;

    std::string addition(common_prefix(lines).substr(std::min(typed.size(), common_prefix(lines).size())));
    if (lines.size() == 1 && !addition.ends_with(':')) addition += ' ';
    if (!addition.empty()) return el_insertstr(editor_.get(), addition.c_str()) == 0 ? CC_REFRESH : CC_ERROR;

    std::string listing = "\n";
    for (std::size_t i = 0; i < std::min(lines.size(), most_completions_listed); ++i) {
        listing += core::printable(lines[i].substr(typed.rfind(' ') + 1)) + "  ";
    }
    core::write_all(fileno(screen_.get()), listing + (lines.size() > most_completions_listed ? "...\n" : "\n"));
    return CC_REDISPLAY;
}

void LineEditor::remember(const std::string& line) {
    HistEvent event;
    history(history_.get(), &event, H_ENTER, line.c_str());
    if (history_file_.empty()) return;
    // Replaced whole, so that two prompts at once or a full disk cannot leave half a file.
    std::error_code ignored;
    std::filesystem::create_directories(history_file_.parent_path(), ignored);
    const core::Path draft = history_file_.string() + '.' + std::to_string(getpid());
    if (history(history_.get(), &event, H_SAVE, draft.c_str()) > 0)
        std::filesystem::rename(draft, history_file_, ignored);
    std::filesystem::remove(draft, ignored);
}

}  // namespace pycudadbg::cli
