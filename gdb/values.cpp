#include "gdb/values.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "gdb/containers.hpp"

namespace pycudadbg::gdb {
namespace {

// gdb would load these along with libstdc++, but only with the system's own copy.
std::optional<core::Path> find_pretty_printers(const core::Path& debugger) {
    for (const core::Path& share : {core::Path("/usr/share"), debugger.parent_path().parent_path() / "share"}) {
        for (const core::Path& entry : core::list_folder(share)) {
            if (entry.filename().native().starts_with("gcc") && core::is_folder(entry / "python/libstdcxx")) {
                return entry / "python";
            }
        }
    }
    return std::nullopt;
}

std::string in_hex(std::string_view bytes) {
    std::string hex;
    for (const char byte : bytes) hex += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    return hex;
}

}  // namespace

Value Values::evaluate(std::string_view expression, std::string_view format) {
    symbols_.load_runtime_libraries();
    prepare();
    const bool on_host = focus_.frame().language == core::Language::native;
    const std::string resolved = on_host ? thread_locals_.resolve(expression) : std::string(expression);
    // `print` evaluates it once, and names the result for later use: "$3 = 1024".
    const std::string output = debugger_.console_for_user(fmt::format("print -- {} {}", format, resolved)).output;
    const auto start = output.starts_with('$') ? 0 : output.find("\n$");
    const auto equals = output.find(" = ", start);
    if (equals == std::string::npos) return {std::string(expression), "void"};

    const std::string name(core::trim(std::string_view(output).substr(start, equals - start)));
    return {std::string(expression), readable(name, core::trim(std::string_view(output).substr(equals + 3)))};
}

std::vector<Value> Values::variables(bool with_locals) {
    prepare();
    if (focus_.frame().line == 0) {
        throw refusal(fmt::format("{} has no debug info, so its variables are not known", focus_.frame().function),
                      "`up` goes to your own code; if this is yours, build it with -g");
    }
    Reply reply = debugger_.execute("-stack-list-variables --all-values");
    auto variables = reply.results["variables"].items;
    const auto locals =
        std::ranges::stable_partition(variables, [](const MiValue& item) { return !item["arg"].empty(); });
    if (!with_locals) variables.erase(locals.begin(), locals.end());

    std::vector<Value> values;
    for (const MiValue& variable : variables) {
        const std::string& name = variable["name"].text;
        // An expression can name only the innermost of several variables with one name.
        const bool is_hidden = std::ranges::count(values, name, &Value::expression) > 0;
        const std::string& shown = variable["value"].text;
        if (is_hidden) {
            values.push_back({name, shown});
        } else if (focus_.frame().language == core::Language::native && thread_locals_.is_one(name)) {
            values.push_back(thread_local_variable(name));
        } else {
            values.push_back({name, readable(name, shown)});
        }
    }
    return values;
}

void Values::load_pretty_printers() {
    if (has_pretty_printers_) return;
    const auto folder = find_pretty_printers(debugger_.program().path);
    const std::string script = fmt::format(
        "python import os, sys; sys.path.append(os.fsdecode(bytes.fromhex('{}'))); "
        "from libstdcxx.v6.printers import register_libstdcxx_printers; register_libstdcxx_printers(None)",
        in_hex(folder.value_or("").native()));
    has_pretty_printers_ = folder && !debugger_.try_console(script).error;
}

std::string_view Values::bare(std::string_view shown) {
    if (shown.starts_with('(')) {
        int depth = 0;
        const auto* end = std::ranges::find_if(shown, [&](char letter) {
            depth += (letter == '(' ? 1 : 0) - (letter == ')' ? 1 : 0);
            return depth == 0;
        });
        const std::string_view rest = end == shown.end() ? "" : core::trim({end + 1, shown.end()});
        if (rest.starts_with("0x") || rest.starts_with('@')) shown = rest;
    }
    if (const auto colon = shown.find(": "); shown.starts_with("@0x") && colon != std::string_view::npos) {
        shown.remove_prefix(colon + 2);
    }
    return shown;
}

void Values::prepare() {
    if (focus_.frame().language == core::Language::python) {
        throw refusal("this is a Python frame, and Python values cannot be shown",
                      "select a C++ or kernel frame with `down` or `frame N`");
    }
    load_pretty_printers();
    focus_.activate();
}

Value Values::thread_local_variable(const std::string& name) {
    try {
        return evaluate(name, "");
    } catch (const core::Refusal& problem) {
        return {name, fmt::format("<{}>", problem.what())};
    }
}

std::string Values::readable(const std::string& expression, std::string_view shown) {
    if (has_pretty_printers_.value_or(false)) return std::string(bare(shown));
    return with_readable_containers(expression, bare(shown),
                                    [this](std::string_view part) { return debugger_.evaluate(part); });
}

}  // namespace pycudadbg::gdb
