#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gdb/events.hpp"
#include "gdb/focus.hpp"
#include "gdb/thread_locals.hpp"

namespace pycudadbg::gdb {

// The values of the frame in focus.
class Values {
public:
    Values(Debugger& debugger, Focus& focus, Symbols& symbols, const core::Libraries& libraries)
        : debugger_(debugger),
          focus_(focus),
          symbols_(symbols),
          thread_locals_(debugger, symbols, libraries, focus.view().pid) {}

    // `format` is empty, or as gdb's "/x".
    Value evaluate(std::string_view expression, std::string_view format);

    // The arguments come first.
    std::vector<Value> variables(bool with_locals);

    void load_pretty_printers();

    // gdb's value alone, without the type or address that it shows before a pointer or reference.
    static std::string_view bare(std::string_view shown);

private:
    void prepare();
    Value thread_local_variable(const std::string& name);
    std::string readable(const std::string& expression, std::string_view shown);

    Debugger& debugger_;
    Focus& focus_;
    Symbols& symbols_;
    ThreadLocals thread_locals_;
    std::optional<bool> has_pretty_printers_;
};

}  // namespace pycudadbg::gdb
