"""What a Triton kernel's debug form knows of its own statements and variables."""

from typing import NamedTuple

# The probes are comments in inline assembly, each followed by a number and its operands.
PROBE = "// pycudadbg"


class Element(NamedTuple):
    name: str  # As NumPy and PyTorch call it.
    size: int
    is_pointer: bool = False  # The rest is then of what it points at.

    @property
    def stored_size(self) -> int:
        return 8 if self.is_pointer else self.size


class Slot:
    """Where in its local memory a thread keeps one value. For a block, its own elements, and then their indices."""

    def __init__(self, element: Element, shape: tuple[int, ...], index_size: int, first_statement: int) -> None:
        self.element = element
        self.shape = shape
        self.index_size = index_size
        self.statements = range(first_statement, first_statement)  # Those during which it must be kept.
        # These two are known once Triton has shared the elements out among the threads.
        self.count = 0
        self.offset = 0

    @property
    def indices_offset(self) -> int:
        return aligned(self.count * self.element.stored_size)

    @property
    def size(self) -> int:
        return self.indices_offset + aligned(self.count * self.index_size)

    def overlaps(self, other: "Slot") -> bool:
        return self.offset < other.offset + other.size and other.offset < self.offset + self.size


class Parameter(NamedTuple):
    """One of the launch's."""

    position: int
    element: Element


class Constant(NamedTuple):
    value: object  # A number, or the text to show.


Variable = Slot | Parameter | Constant


class Call:
    """The kernel, or one call of a function, which is always inlined."""

    def __init__(self, name: str, file: str, line: int, caller: "Statement | None") -> None:
        self.name = name
        self.file = file
        self.line = line
        self.caller = caller
        self.arguments: dict[str, Variable] = {}  # Those that it never assigns to.


class Statement:
    def __init__(self, call: Call, line: int, variables: dict[str, Variable]) -> None:
        self.call = call
        self.line = line
        self.variables = variables

    def scopes(self) -> "list[Call | Statement]":
        """From the kernel inwards."""
        return [*(self.call.caller.scopes() if self.call.caller else ()), self.call, self]


def slots_in(scopes: list[Call | Statement]) -> list[Slot]:
    groups = [scope.arguments if isinstance(scope, Call) else scope.variables for scope in scopes]
    return [variable for group in groups for variable in group.values() if isinstance(variable, Slot)]


def aligned(size: int) -> int:
    return -(-size // 8) * 8


def lay_out(slots: list[Slot], start: int) -> int:
    """Gives the size. Those that are never needed together share memory, as the driver reserves it for every thread."""
    placed: list[Slot] = []
    for slot in slots:
        slot.offset = start
        rivals = [other for other in placed if other.statements.stop > slot.statements.start]
        for rival in sorted(rivals, key=lambda other: other.offset):
            if slot.overlaps(rival):
                slot.offset = rival.offset + rival.size
        placed.append(slot)
    return max((slot.offset + slot.size for slot in slots), default=start)
