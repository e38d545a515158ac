"""Passes what an expression prints to the launcher, where the user would otherwise not see it."""

import _thread
import sys

from .launcher import ask
from .native import has_joined

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Diverted:
    """Stands for a stream. What other threads write goes on to it, and so does all once the expression is over."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream
        self.thread: int | None = _thread.get_ident()
        self.unfinished_line = ""

    def write(self, text: str) -> Any:
        if _thread.get_ident() != self.thread:
            return self.stream.write(text)
        lines, newline, self.unfinished_line = (self.unfinished_line + text).rpartition("\n")
        if newline:
            ask("printed", lines)
        return len(text)

    def end(self) -> None:
        self.thread = None
        if self.unfinished_line:
            ask("printed", self.unfinished_line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


class ShownOutput:
    """pytest and Jupyter replace the streams, and a process that we attached to has a terminal of its own."""

    def __enter__(self) -> None:
        streams = vars(sys)
        names = [name for name in ("stdout", "stderr") if has_joined() or streams[name] is not streams[f"__{name}__"]]
        self.diverted = {name: Diverted(streams[name]) for name in names if streams[name] is not None}
        streams.update(self.diverted)

    def __exit__(self, *_problem: object) -> None:
        for name, diverted in self.diverted.items():
            diverted.end()
            if getattr(sys, name) is diverted:
                setattr(sys, name, diverted.stream)
