#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "gdb/symbols/symbols.hpp"

namespace pycudadbg::gdb {

// gdb finds a thread-local variable only in a library that it loaded by itself. Otherwise it fails or,
// in recent versions, reads the wrong place, so we find them for it.
class ThreadLocals {
public:
    ThreadLocals(MiClient& debugger, const Symbols& symbols, const core::Libraries& libraries,
                 const core::DebugTarget& target)
        : debugger_(debugger), symbols_(symbols), libraries_(libraries), target_(target) {}

    // The expression with each such variable of the selected host frame replaced by what is at its address.
    std::string resolve(std::string_view expression);

    bool is_one(std::string_view name) { return find(name).has_value(); }

private:
    struct Variable {
        core::LibraryPointer library;
        std::uint64_t offset = 0;
    };

    std::optional<Variable> find(std::string_view name);
    std::string resolve_name(std::string_view name);

    MiClient& debugger_;
    const Symbols& symbols_;
    const core::Libraries& libraries_;
    const core::DebugTarget& target_;
};

}  // namespace pycudadbg::gdb
