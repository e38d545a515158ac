"""Defines a Triton kernel from its file, without running the rest of that file, which may be the program itself."""

import ast
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType

DEFINITIONS = (ast.FunctionDef, ast.ClassDef)


def names_bound_by(statement: ast.AST) -> set[str]:
    if isinstance(statement, DEFINITIONS):
        return {statement.name}
    if isinstance(statement, ast.alias):
        return {statement.asname or statement.name.partition(".")[0]}
    if isinstance(statement, ast.Name):
        return {statement.id} if isinstance(statement.ctx, ast.Store) else set()
    return {name for part in ast.iter_child_nodes(statement) for name in names_bound_by(part)}


def names_used_by(statement: ast.stmt) -> set[str]:
    names = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
    if not isinstance(statement, ast.FunctionDef):
        return names - names_bound_by(statement)
    parameters = {node.arg for node in ast.walk(statement.args) if isinstance(node, ast.arg)}
    return names - parameters - {name for line in statement.body for name in names_bound_by(line)}


def separate_imports(statements: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """So that `import torch, triton` need not import both."""
    for statement in statements:
        if isinstance(statement, ast.Import):
            yield from (ast.copy_location(ast.Import([alias]), statement) for alias in statement.names)
        else:
            yield statement


def is_for_any_name(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.ImportFrom) and (
        statement.module == "__future__" or statement.names[0].name == "*"
    )


def is_programs_work(statement: ast.stmt) -> bool:
    is_main_block = isinstance(statement, ast.If) and "__name__" in ast.unparse(statement.test)
    return is_main_block or isinstance(statement, (ast.For, ast.While, ast.With))


def statements_needed(tree: ast.Module, kernel: ast.FunctionDef, names: Iterable[str]) -> list[ast.stmt]:
    """The kernel's definition comes last."""
    statements = [each for each in separate_imports(tree.body) if each is not kernel and not is_programs_work(each)]
    wanted = names_used_by(kernel) | set(names)
    needed: list[ast.stmt] = []
    while needed != (more := [each for each in statements if names_bound_by(each) & wanted or is_for_any_name(each)]):
        needed = more
        wanted = wanted.union(*map(names_used_by, needed))
    return [*needed, kernel]


def define_kernel(file: Path, module_name: str, name: str, other_names: Iterable[str]) -> ModuleType:
    """Gives a module that has the kernel, with no autotuner or heuristics, and those other names."""
    tree = ast.parse(file.read_bytes(), file)
    kernels = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef) and node.name == name and node.decorator_list
    ]
    if len(kernels) != 1:
        raise LookupError(f"{file} has {len(kernels)} kernels named {name}")
    kernels[0].decorator_list = kernels[0].decorator_list[-1:]

    module = ModuleType(module_name)
    is_package = file.name == "__init__.py"
    module.__file__ = str(file)
    module.__package__ = module_name if is_package else module_name.rpartition(".")[0]
    sys.path.insert(0, str(file.parents[module_name.count(".") + is_package]))
    code = ast.Module(statements_needed(tree, kernels[0], other_names), [])
    exec(compile(code, file, "exec"), vars(module))
    return module
