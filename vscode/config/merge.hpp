#pragma once

#include <functional>

#include "vscode/config/document.hpp"

namespace pycudadbg::vscode {

// One of the lists in VS Code's files.
struct List {
    std::string key;       // As "configurations".
    std::string name_key;  // What its entries are known by. Empty if they are plain strings.
    std::string version;   // For a file that does not have the list yet. Empty if the format has none.
};

// Brings our entries from what was `written` last time to what is `wanted` now, and keeps what the user has
// changed in them. Returns a phrase for each entry in which that has kept a change of ours out. `is_outdated`
// knows values that are for another machine. Throws core::FatalError if the file has the wrong shape.
std::vector<std::string> merge(Document& document, const List& list, const Json& written, const Json& wanted,
                               const std::function<bool(const Json& value)>& is_outdated);

}  // namespace pycudadbg::vscode
