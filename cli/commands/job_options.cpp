#include "cli/commands/job_options.hpp"

#include <fmt/core.h>

namespace pycudadbg::cli {
namespace {

CLI::Option* add_name(CLI::App& parser, const char* name, std::string& value, const char* help) {
    const auto check = [](const std::string& text) {
        return is_plain_name(text) ? ""
                                   : "a name has up to 40 letters, digits and any of ._+-, and starts with no . or -";
    };
    return parser.add_option(name, value, help)->type_name("NAME")->check(check);
}

}  // namespace

// CLI::Range lets NaN through.
CLI::Option* add_seconds(CLI::App& parser, const char* name, double& seconds, double least, const char* help) {
    const auto check = [least](const std::string& text) {
        const double value = std::strtod(text.c_str(), nullptr);
        const bool is_in_range = least <= value && value <= longest_timeout_seconds;
        return is_in_range ? "" : fmt::format("give seconds from {} to {:.0f}", least, longest_timeout_seconds);
    };
    return parser.add_option(name, seconds, help)->type_name("SECONDS")->check(check);
}

std::vector<CLI::Option*> add_client_options(CLI::App& parser, ClientOptions& options, const char* name_help) {
    return {add_name(parser, "--name", options.name, name_help),
            add_seconds(parser, "--timeout", options.timeout_seconds, 0,
                        "Return after so long, and leave the program running (default: 30)"),
            add_name(parser, "--client", options.client, "Keep your own frame and thread, apart from other clients'"),
            parser.add_flag("--all", options.shows_all, "Do not cut an answer to 6,000 characters")};
}

void add_background(CLI::App& parser, BackgroundOptions& options, bool can_stop) {
    CLI::Option* background = parser.add_flag(
        "--background", options.is_wanted,
        can_stop
            ? "For scripts: return at the first stop (at once, with nothing to break at), and keep the job for `send`"
            : "For scripts: return when the time is up, and keep the job for `send wait`");
    auto others = add_client_options(parser, options, "A name for the background job");
    if (can_stop) {
        background->excludes("--batch");
        others.push_back(add_seconds(parser, "--idle-timeout", options.idle_seconds, 0.1,
                                     "End the job if it is left stopped for so long (default: 3600)"));
    }
    for (CLI::Option* option : others) option->needs(background);
}

}  // namespace pycudadbg::cli
