#include "vscode/config/invocation.hpp"

#include <fmt/core.h>

#include <array>
#include <fstream>
#include <span>

#include "core/util/text.hpp"

namespace pycudadbg::vscode {
namespace {

using Kind = core::Target::Kind;

core::FatalError inexpressible(std::string cause, std::string remedy) {
    return core::FatalError(core::error("usage.invalid", std::move(cause), std::move(remedy)));
}

bool is_python_script(const core::Path& file) {
    std::string start(256, '\0');
    std::ifstream(file).read(start.data(), std::ssize(start));
    return start.starts_with("#!") && core::contains(start, "python");
}

// Reads a command line as Python does.
void read_interpreter_arguments(std::span<const std::string> words, Invocation& invocation) {
    const auto take = [&] { return std::exchange(words, words.subspan(1)).front(); };
    std::optional<std::string> subject;
    while (!subject && !words.empty()) {
        const std::string word = take();
        if (!word.starts_with('-')) {
            subject = word;
            continue;
        }
        // Letters can be joined, as in -um; the first that takes a value ends them.
        const auto letter = word.starts_with("--") ? std::string::npos : word.find_first_of("mcXW");
        if (letter != 1) invocation.interpreter_flags.push_back(word.substr(0, letter));
        if (letter == std::string::npos || (letter + 1 == word.size() && words.empty())) continue;
        const std::string value = letter + 1 < word.size() ? word.substr(letter + 1) : take();
        if (word[letter] == 'X' || word[letter] == 'W') {
            invocation.interpreter_flags.insert(invocation.interpreter_flags.end(), {{'-', word[letter]}, value});
        } else {
            invocation.kind = word[letter] == 'm' ? Kind::module : Kind::code;
            subject = value;
        }
    }
    if (!subject)
        throw inexpressible("an entry needs a script, a module or code to run",
                            "name one, or leave TARGET out for the current file");
    invocation.subject = *subject;
    invocation.arguments.assign(words.begin(), words.end());
}

}  // namespace

std::string in_workspace(const core::Path& path, const core::Path& workspace) {
    if (path == workspace) return "${workspaceFolder}";
    return core::is_inside(path, workspace) ? "${workspaceFolder}/" + path.lexically_relative(workspace).string()
                                            : path.string();
}

std::vector<std::string> Invocation::words() const {
    std::vector<std::string> all = interpreter_flags;
    if (kind != Kind::script) all.emplace_back(kind == Kind::module ? "-m" : "-c");
    all.push_back(subject);
    all.insert(all.end(), arguments.begin(), arguments.end());
    return all;
}

Invocation invocation_for(const core::LaunchOptions& options, const core::Path& workspace) {
    Invocation invocation{.python = {}, .interpreter_flags = {}, .subject = "${file}", .arguments = {}};
    if (options.target.words.empty()) {
        invocation.python = core::choose_interpreter(options.python, options.environment, options.folder);
    } else {
        auto command = core::command_for(options.target, options.python, options.environment, options.folder);
        invocation.python = core::interpreter_of(options.target, command, options.python).value_or("");
        if (command.program != invocation.python) {
            if (invocation.python.empty() || !is_python_script(command.program)) {
                throw inexpressible(
                    fmt::format("{} is not Python, and an entry must start Python itself", command.program.string()),
                    "name the script or module that it runs; or start it with `pycudadbg run --wait`, and use an "
                    "attach entry");
            }
            command.arguments.insert(command.arguments.begin(), command.program);
        }
        read_interpreter_arguments(command.arguments, invocation);
        if (invocation.kind == Kind::script)
            invocation.subject = in_workspace((options.folder / invocation.subject).lexically_normal(), workspace);
    }
    return invocation;
}

void require_one_line(std::string_view text) {
    if (text.find_first_of("\r\n") == std::string_view::npos) return;
    throw inexpressible(fmt::format("`{}` has a line break, which VS Code's adapters cannot pass to gdb", text),
                        "put that text in a file");
}

std::string quoted_for_gdb(std::string_view word) {
    static constexpr auto variables = std::to_array<std::string_view>(
        {"${workspaceFolder}", "${workspaceFolder:", "${workspaceFolderBasename}", "${file}", "${fileBasename}",
         "${fileBasenameNoExtension}", "${fileDirname}", "${fileExtname}", "${relativeFile}", "${relativeFileDirname}",
         "${lineNumber}", "${selectedText}", "${userHome}", "${env:", "${input:", "${config:", "${command:"});
    require_one_line(word);
    if (core::shell_quote(word) == word) return std::string(word);
    // Double quotes, as cppdbg quotes again whatever does not start with one.
    std::string quoted = "\"";
    for (; !word.empty(); word.remove_prefix(1)) {
        if (core::contains("\"\\$`", word.substr(0, 1)) && !core::starts_with_any(word, variables)) quoted += '\\';
        quoted += word.front();
    }
    return quoted + '"';
}

}  // namespace pycudadbg::vscode
