#pragma once

#include <functional>

#include "vscode/document.hpp"

namespace pycudadbg::vscode {

// One of the lists in VS Code's files.
struct List {
    std::string key;       // As "configurations".
    std::string name_key;  // What its entries are known by. Empty if they are plain strings.
    std::string version;   // For a file that does not have the list yet. Empty if the format has none.
};

// Brings our entries from what was `written` last time to what is `wanted` now, and keeps what the user has
// changed in them. Throws core::Failure if the file has the wrong shape.
void merge(Document& document, const List& list, const Json& written, const Json& wanted,
           const std::function<bool(const Json& value)>& names_missing_program);

}  // namespace pycudadbg::vscode
