#include "runtime/checks/scopes.hpp"

#include <utility>

#include "runtime/cuda/connection.hpp"
#include "runtime/cuda/python_stack.hpp"

namespace pycudadbg::runtime {
namespace {

thread_local Scope* innermost = nullptr;

}  // namespace

Scope::Scope(Kind given_kind, const void* given_owner)
    : kind(given_kind), owner(given_owner), outer(std::exchange(innermost, this)) {}

Scope::~Scope() { innermost = outer; }

Scope* innermost_scope() { return innermost; }

Operation operation_here(Operation::Kind kind, InternId name) {
    Operation operation{.kind = kind,
                        .thread = this_thread_id(),
                        .name = name,
                        .stack = python_stack(),
                        .backward_caller = backward_callers_stack()};
    const Scope* gradient = innermost;
    while (gradient != nullptr && gradient->kind != Scope::Kind::gradient) gradient = gradient->outer;
    if (gradient == nullptr) return operation;
    operation.gradient_function = gradient->origin.gradient_function;
    operation.forward_stack = gradient->origin.forward_stack;
    operation.is_in_formula = kind != Operation::Kind::kernel && kind != Operation::Kind::extension &&
                              gradient == innermost && operation.stack == gradient->origin.stack;
    return operation;
}

}  // namespace pycudadbg::runtime
