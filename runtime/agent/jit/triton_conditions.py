"""Has Triton's front end compile a breakpoint's condition, in the scope of the statement that it is at."""

import ast
import functools
from typing import Any

import triton.language as tl

LANGUAGE = "pycudadbg_language"  # The kernel's file may call it anything.


def evaluate_condition(expression: str, generator: Any) -> Any:
    """Gives a tensor of truth values."""
    tree = ast.parse(expression.strip(), mode="eval").body
    scope, node = generator.lscope, generator.cur_node
    generator.lscope = {**scope, LANGUAGE: tl}
    try:
        return truth_of(ast.fix_missing_locations(AsPrintHasIt(scope).visit(tree)), generator)
    finally:
        generator.lscope, generator.cur_node = scope, node


def truth_of(node: ast.expr, generator: Any) -> Any:
    """Element by element, which Triton's own `and`, `or` and `not` are not."""
    semantic = generator.semantic
    if isinstance(node, ast.BoolOp):
        combine = semantic.and_ if isinstance(node.op, ast.And) else semantic.or_
        return functools.reduce(combine, [truth_of(value, generator) for value in node.values])
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return semantic.xor_(truth_of(node.operand, generator), semantic.to_tensor(True))
    value = generator.visit(node)
    return semantic.cast(value, tl.int1) if isinstance(value, tl.tensor) else semantic.to_tensor(bool(value))


def call_of(function: str, argument: ast.expr) -> ast.expr:
    return ast.Call(ast.Attribute(ast.Name(LANGUAGE, ast.Load()), function, ast.Load()), [argument], [])


class AsPrintHasIt(ast.NodeTransformer):
    """Spells out what `print` takes at a stop, and Triton does not."""

    def __init__(self, scope: dict[str, Any]) -> None:
        self.scope = scope

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        pairs = zip([node.left, *node.comparators], node.ops, node.comparators, strict=False)
        return ast.BoolOp(ast.And(), [ast.Compare(a, [op], [b]) for a, op, b in pairs]) if node.ops[1:] else node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        name = node.value.id if isinstance(node.value, ast.Name) else ""
        value = self.scope.get(name)
        if name == "program_id" and value is None:
            return call_of("program_id", node.slice)
        if isinstance(value, tl.tensor) and value.type.is_ptr():
            return call_of("load", ast.BinOp(node.value, ast.Add(), node.slice))
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        name = node.func.id if isinstance(node.func, ast.Name) and len(node.args) == 1 else ""
        if name == "isnan":
            return ast.Compare(node.args[0], [ast.NotEq()], [node.args[0]])
        if name in ("isinf", "isfinite"):
            comparison = ast.Eq() if name == "isinf" else ast.Lt()
            return ast.Compare(call_of("abs", node.args[0]), [comparison], [ast.Constant(float("inf"))])
        return call_of("abs", node.args[0]) if name == "abs" else node
