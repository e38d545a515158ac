"""Which of a system's functions a kernel may call."""

from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any


def names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(names_in(each) for each in code.co_consts if isinstance(each, CodeType)))


def objects_named_by(function: FunctionType) -> Iterator[object]:
    """Its globals and free variables, and what it may take from those that are modules or classes."""
    names = sorted(names_in(function.__code__))
    owners: list[Any] = [function.__globals__[name] for name in names if name in function.__globals__]
    owners += [value_in(cell) for cell in function.__closure__ or ()]
    for owner in owners:
        yield owner
        if isinstance(owner, (ModuleType, type)):
            members = [vars(owner)[name] for name in names if name in vars(owner)]
            owners += [member for member in members if not any(member is each for each in owners)]


def value_in(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # It has not been assigned yet.
        return None


def functions_reached(roots: Iterable[object], python_function_of: Callable[[Any], FunctionType | None]) -> list[Any]:
    reached: dict[int, object] = {}
    candidates = list(roots)
    for candidate in candidates:
        if id(candidate) not in reached and (function := python_function_of(candidate)) is not None:
            reached[id(candidate)] = candidate
            candidates += objects_named_by(function)
    return list(reached.values())
