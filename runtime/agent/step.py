"""The Python side of a step."""

import sys

from .launcher import ask, is_users, is_users_frame
from .native import FILE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType, FrameType
    from typing import Any

FIELDS = 6


def frames_from(frame: FrameType | None) -> Iterator[FrameType]:
    """The program's own, outwards."""
    while frame is not None:
        if frame.f_code.co_filename != FILE:
            yield frame
        frame = frame.f_back


def name_only(namespace: dict[str, Any]) -> dict[str, Any]:
    """All that need be kept of a module's globals. Kept whole, they would not be finalised at exit."""
    return {"__name__": namespace.get("__name__")}


def is_control_flow(error: BaseException) -> bool:
    return isinstance(error, (StopIteration, StopAsyncIteration, GeneratorExit))


class Step:
    """One thread's step. Its `goal` is what it waits for in a frame: the next line, the end, or the next instruction.

    If it `enters`, any other line of the user's ends it too. The goal "start" is the program's first line, and
    "anywhere" is its thread's next line, whoever's that is.
    Its frame's lines count only from `first_line` on.
    It does not keep the frame, or the program's objects might never be finalised.
    """

    def __init__(self, serial: str, goal: str, thread: str, height: str, enters: str, first_line: str) -> None:
        self.serial = serial
        self.goal = goal
        self.thread = int(thread)
        self.enters = enters == "1"
        self.first_line = int(first_line)
        self.returned: list[object] = []
        self.code: CodeType | None = None
        self.module: dict[str, Any] = {}
        self.frame_id = 0
        if int(height) > 0:
            frames = list(frames_from(sys._current_frames().get(self.thread)))
            self.wait_in(frames[-int(height)] if int(height) <= len(frames) else None)

    def wait_in(self, frame: FrameType | None) -> None:
        self.code, self.frame_id = (frame.f_code, id(frame)) if frame else (None, 0)
        self.module = name_only(frame.f_globals if frame else {})
        self.enters = self.enters or frame is None
        if frame and self.goal == "instruction" and sys.version_info < (3, 12):
            frame.f_trace_opcodes = True

    def waits_in(self, frame: FrameType) -> bool:
        return id(frame) == self.frame_id and frame.f_code is self.code

    def would_enter(self, code: CodeType, namespace: dict[str, Any]) -> bool:
        if not self.enters or code.co_filename.endswith(FILE):
            return False
        if self.goal == "start":
            is_main = namespace.get("__name__") == "__main__"
            return is_main or (code.co_filename[:1] == "/" and is_users(code, namespace))
        return self.goal == "anywhere" or is_users(code, namespace)

    def ends_at_line(self, frame: FrameType, thread: int) -> bool:
        # A generator can go on in another thread.
        if self.waits_in(frame):
            return self.goal != "end" and frame.f_lineno >= self.first_line
        return self.thread in (thread, 0) and self.would_enter(frame.f_code, frame.f_globals)

    def ends_at_instruction(self, frame: FrameType) -> bool:
        return self.waits_in(frame) and self.goal == "instruction" and bool(frame.f_lineno)

    def note_exception(self, error: BaseException) -> None:
        from .inspection import describe_exception

        if not is_control_flow(error):
            ask("raised", self.serial, describe_exception(error))

    def leave_frame(self, frame: FrameType, thread: int, returned: list[object]) -> None:
        """Goes on to the user's calling line, or with none, to their next line."""
        stays_in_glue = self.goal != "instruction" and not is_users_frame(frame)
        if self.goal == "end" and returned:
            self.returned = returned  # The launcher reads it from memory.
            ask("returned", self.serial, id(returned[0]))
        self.goal = "instruction"
        self.first_line = 0
        self.thread = thread
        self.wait_in(next((each for each in frames_from(frame.f_back) if stays_in_glue or is_users_frame(each)), None))
