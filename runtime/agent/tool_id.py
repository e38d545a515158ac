"""Our id in `sys.monitoring`. All six are the program's, so we borrow one, and move when the program asks for it."""

import sys

from .launcher import ask
from .native import latch_tool_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

monitoring: Any = vars(sys)["monitoring"]
# From before they are wrapped. 3.12 and 3.13 have no clear_tool_id.
ORIGINAL: dict[str, Any] = dict(vars(monitoring))

# Last come those that are kept for debuggers, optimisers, profilers and coverage.
PREFERRED = (4, 3, 0, 5, 2, 1)


class ToolId:
    def __init__(self, on_move: Callable[[int | None], None]) -> None:
        """`on_move` is given the old id, while that is still ours."""
        self.on_move = on_move
        self.number = claim_free_id() if latch_tool_id() is None else latch_tool_id()
        for name in ORIGINAL.keys() & {"use_tool_id", "register_callback", "clear_tool_id", "free_tool_id"}:
            setattr(monitoring, name, self.giving_way(ORIGINAL[name]))
        monitoring.get_tool = self.get_tool

    def get_tool(self, tool: int, /) -> str | None:
        name: str | None = ORIGINAL["get_tool"](tool)
        return None if tool == self.number else name

    def giving_way(self, function: Callable[..., object]) -> Callable[..., object]:
        def call(tool: int, /, *arguments: object) -> object:
            if tool == self.number:
                self.move()
            result = function(tool, *arguments)
            if self.number is None and function is ORIGINAL["free_tool_id"]:
                self.move()
            return result

        return call

    def move(self) -> None:
        old, self.number = self.number, claim_free_id()
        self.on_move(old)
        if old is not None:
            ORIGINAL["free_tool_id"](old)


def claim_free_id() -> int | None:
    number = next((each for each in PREFERRED if ORIGINAL["get_tool"](each) is None), None)
    if number is None:
        ask("no-tool-id")
    else:
        ORIGINAL["use_tool_id"](number, "pycudadbg")
    return number
