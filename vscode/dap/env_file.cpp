#include "vscode/dap/env_file.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"

namespace pycudadbg::vscode::dap {
namespace {

constexpr auto npos = std::string_view::npos;

std::string expanded(std::string_view text, const core::Environment& environment) {
    std::string result;
    for (std::size_t open = 0; (open = text.find("${")) != npos && text.find('}', open) != npos;) {
        const std::size_t close = text.find('}', open);
        result.append(text.substr(0, open)) += environment.get(std::string(text.substr(open + 2, close - open - 2)));
        text.remove_prefix(close + 1);
    }
    return result.append(text);
}

// Nothing if a quote is not closed.
std::optional<std::string> value_in(std::string_view text, const core::Environment& environment) {
    if (!text.starts_with('"') && !text.starts_with('\''))
        return expanded(core::trim(text.substr(0, std::min(text.find(" #"), text.find("\t#")))), environment);
    const char quote = text.front();
    std::string value;
    for (std::size_t at = 1; at < text.size(); ++at) {
        if (text[at] == quote) return quote == '"' ? expanded(value, environment) : value;
        const bool is_escape = quote == '"' && text[at] == '\\' && text.substr(at + 1, 1).find_first_of("n\"\\") == 0;
        at += is_escape ? 1 : 0;
        value += is_escape && text[at] == 'n' ? '\n' : text[at];
    }
    return std::nullopt;
}

}  // namespace

void apply_env_file(const core::Path& file, core::Environment& environment) {
    const auto failure = [&](std::string_view why, std::string remedy) {
        return core::Failure(
            core::error("dap.bad-env-file", fmt::format("{} {}", file.string(), why), std::move(remedy)));
    };
    const auto lines = core::read_source_lines(file);
    if (!lines) throw failure("cannot be read", "create it, or take \"envFile\" out of launch.json");
    int number = 0;
    for (const std::string& whole_line : *lines) {
        ++number;
        if (whole_line.find('\0') != npos) throw failure("is in UTF-16, or is not text", "save it as UTF-8");
        std::string_view line = core::trim(whole_line);
        if (line.empty() || line.starts_with('#')) continue;
        if (core::split_word(line).first == "export") line = core::split_word(line).second;
        const std::size_t equals = line.find('=');
        const std::string_view name = core::trim(line.substr(0, equals));
        const bool is_name = !name.empty() && std::ranges::all_of(name, [](char letter) {
            return letter > ' ' && letter <= '~' && letter != '"';
        });
        const auto value =
            equals != npos && is_name ? value_in(core::trim(line.substr(equals + 1)), environment) : std::nullopt;
        if (!value) throw failure(fmt::format("sets nothing on line {}", number), "write NAME=VALUE, on one line");
        environment.set(std::string(name), *value);
    }
}

}  // namespace pycudadbg::vscode::dap
