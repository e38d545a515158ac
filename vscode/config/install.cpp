#include "vscode/config/install.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/process/child.hpp"
#include "core/util/own_files.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::vscode {
namespace {

void find_servers(const core::Path& folder, int depth, std::vector<core::Path>& servers) {
    for (const char* name : {"code-server", "code-server-insiders", "cursor-server"}) {
        if (core::is_file(folder / "bin" / name)) servers.push_back(folder / "bin" / name);
    }
    if (depth == 0 || folder.filename() == "extensions" || folder.filename() == "data") return;
    for (const core::Path& entry : core::list_folder(folder)) find_servers(entry, depth - 1, servers);
}

std::vector<core::Path> find_editors(const core::Environment& environment) {
    std::vector<core::Path> editors;
    for (const char* name : {"code", "code-insiders", "cursor", "code-server"}) {
        if (const auto path = environment.find_program(name, core::resolved("."))) editors.push_back(*path);
    }
    if (!editors.empty()) return editors;

    // As .vscode-server/cli/servers/Stable-COMMIT/server/bin/code-server.
    constexpr int deepest_server = 4;
    for (const char* folder : {".vscode-server", ".vscode-server-insiders", ".cursor-server"}) {
        std::vector<core::Path> servers;
        find_servers(core::Path(environment.get("HOME")) / folder, deepest_server, servers);
        const auto age = [](const core::Path& server) { return std::filesystem::last_write_time(server); };
        if (!servers.empty()) editors.push_back(std::ranges::max(servers, {}, age));
    }
    return editors;
}

}  // namespace

std::vector<core::Path> install_extension(const core::Environment& environment) {
    const core::Path package = core::own_file("pycudadbg.vsix");
    const std::string by_hand =
        fmt::format("in the editor, choose \"Extensions: Install from VSIX\" and {}", package.string());
    std::vector<core::Path> installed;
    std::string why = "none of code, cursor and code-server was found";
    for (const core::Path& editor : find_editors(environment)) {
        const core::Answer answer = core::ask({editor, {"--install-extension", package, "--force"}, environment});
        // Outside the editor's own terminal, the `code` of a remote session does nothing, and says that it succeeded.
        if (answer.succeeded && core::contains(answer.text, "pycudadbg")) {
            installed.push_back(editor);
        } else {
            why = fmt::format("{} said: {}", editor.string(), core::trim(answer.text));
        }
    }
    if (installed.empty())
        throw core::FatalError(
            core::error("vscode.not-installed", "the extension was not installed, as " + why, by_hand));
    return installed;
}

}  // namespace pycudadbg::vscode
