// What the calling thread is in the middle of: operations within operations, and the gradient functions around them.
#pragma once

#include "runtime/checks/checked_operation.hpp"

namespace pycudadbg::runtime {

// It is the innermost for as long as it lives.
struct Scope {
    enum class Kind {
        whole,      // It is checked as one, and nothing within it is.
        extension,  // What is within it is checked too.
        gradient,
    };

    Scope(Kind given_kind, const void* given_owner);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

    Kind kind;
    const void* owner;  // By which its end is known.
    Scope* outer;
    std::optional<CheckedOperation> operation;

    // For a gradient function.
    Operation origin;
    bool has_formula = false;  // That has been logged, or put into this recording.
    unsigned recording = 0;
};

// Null if there is none.
Scope* innermost_scope();

inline bool is_within_whole_operation() {
    return innermost_scope() != nullptr && innermost_scope()->kind == Scope::Kind::whole;
}

// With the thread, its stack, and the gradient function that it is in.
Operation operation_here(Operation::Kind kind, call_log::InternId name);

}  // namespace pycudadbg::runtime
