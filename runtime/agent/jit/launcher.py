"""What is said to the launcher of kernels. core/jit/jit_notes.cpp and gdb/kernels/jit_orders.cpp hear it."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Iterator
from types import CodeType
from typing import Any, Generic, NamedTuple, TypeVar

from ..native import count_configs
from .asking import ask

Kernel = TypeVar("Kernel")
FORMS = "_pycudadbg_forms"  # The attribute in which a compiled kernel keeps its DebugForms.


class Function(NamedTuple):
    name: str
    file: str
    first_line: int
    last_line: int


def file_of(code: CodeType) -> str:
    """`runpy` leaves a path relative."""
    return code.co_filename if code.co_filename.startswith("<") else os.path.abspath(code.co_filename)  # noqa: PTH100


class Condition(NamedTuple):
    variable: str  # Through which the kernel finds where to wait.
    file: str
    line: int  # The first of a statement.
    expression: str

    def is_in(self, function: Function) -> bool:
        return self.file == function.file and function.first_line <= self.line <= function.last_line


class Orders(NamedTuple):
    is_for_all_kernels: bool
    conditions: tuple[Condition, ...]


def orders_for(functions: Iterable[Function]) -> Orders | None:
    """For a kernel and what it may call. None unless it is to be debugged."""
    answer = ask("orders", *(field for function in functions for field in function))
    if not answer:
        return None
    rows = zip(*[iter(answer[1:])] * len(Condition._fields), strict=True)
    return Orders(answer[0] == "all", tuple(Condition(name, file, int(line), text) for name, file, line, text in rows))


@functools.cache
def trap_code() -> str:
    """PTX, as for C's `asm`. See core/cuda/condition_compiler.hpp."""
    return ask("trap-code")[0]


def refuse_condition(condition: Condition, reason: str) -> None:
    ask("refused", condition.variable, reason)


def summary_of(error: BaseException) -> str:
    """A compiler's message quotes the source first, and nests the errors of the functions that it has called."""
    while error.__cause__ is not None:
        error = error.__cause__
    lines = (getattr(error, "error_message", None) or str(error)).splitlines()
    lines.sort(key=lambda line: not line.startswith(("ptxas fatal", "ptxas error")))
    return next((line for line in lines if line.strip() and not line.startswith("Failed in ")), type(error).__name__)


@functools.cache
def tell_once(*fields: str) -> None:
    ask(*fields)


@contextlib.contextmanager
def failure_told_as(topic: str, subject: str) -> Iterator[None]:
    """For what is done with every kernel, which must not end the program. The topic is "failed" or "not-followed"."""
    try:
        yield
    except Exception as error:
        tell_once(topic, subject, summary_of(error))


class DebugForms(Generic[Kernel]):
    """Those of one compiled kernel. A launch asks the launcher only if a breakpoint or a step has changed."""

    def __init__(self, functions: list[Function], build: Callable[[Any, list[Condition]], Kernel]) -> None:
        self.functions = functions
        self.build = build
        self.forms: dict[tuple[Condition, ...], Kernel | None] = {}  # A graph may still have any of them.
        self.known: tuple[int, Orders | None] = (-1, None)

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        return type(None), ()  # The program may pickle the kernel that has this.

    def orders(self) -> Orders | None:
        if (config := count_configs()) != self.known[0]:
            self.known = config, orders_for(self.functions)
        return self.known[1]

    def form_for(self, kernel: object, orders: Orders) -> Kernel | None:
        """None if it cannot be made. The program then goes on with its own."""
        if orders.conditions not in self.forms:
            name = self.functions[0].name
            ask("compiling", name)
            form = None
            with failure_told_as("failed", name):
                form = self.build(kernel, list(orders.conditions))
            self.forms[orders.conditions] = form
        return self.forms[orders.conditions]
