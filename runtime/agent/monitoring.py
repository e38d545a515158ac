"""Events from `sys.monitoring`, in 3.12 and later. Other code is asked about once, and then runs free."""

import _thread
import sys

from .control import AgentConfig, Control
from .native import count_wakes, with_headroom
from .step import frames_from, name_only
from .tool_id import ORIGINAL, ToolId, monitoring

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

events = monitoring.events
DISABLE = monitoring.DISABLE

LINES = events.LINE | events.JUMP
STARTS = events.PY_START | events.PY_RESUME | events.PY_THROW


def line_at(code: CodeType, offset: int) -> int | None:
    return next((line for begin, end, line in code.co_lines() if begin <= offset < end), None)


class Events:
    def __init__(self, on_raise: Callable[[Control, FrameType, BaseException], None]) -> None:
        self.control = Control(self.watch)
        self.report_raise = on_raise
        self.watched: dict[int, tuple[CodeType, dict[str, Any]]] = {}
        self.breakpoints_version = 0
        self.wake_calls: list[tuple[Any, tuple[int, ...]]] = []
        self.callbacks: dict[int, Callable[..., object]] = {
            events.PY_START: self.on_start,
            events.PY_RESUME: self.on_start,
            events.PY_THROW: self.on_throw,
            events.LINE: self.on_line,
            events.JUMP: self.on_jump,
            events.INSTRUCTION: self.on_instruction,
            events.PY_RETURN: self.on_return,
            events.PY_UNWIND: self.on_unwind,
            events.RAISE: self.on_raise,
        }
        self.tool = ToolId(self.change_tool)
        self.register()

    def register(self) -> None:
        tool = self.tool.number
        if tool is None:
            self.wake_calls.clear()
            return
        for event, callback in self.callbacks.items():
            ORIGINAL["register_callback"](tool, event, with_headroom(callback))
        # These two are C functions, so a wake runs no bytecode, and no other thread gets a turn before it is done.
        self.wake_calls[:] = [
            (monitoring.set_events, (tool, LINES | events.INSTRUCTION | events.PY_UNWIND | events.RAISE)),
            (monitoring.restart_events, ()),
        ]

    def change_tool(self, old: int | None) -> None:
        """The old id is left as if it had never been used."""
        self.register()
        self.breakpoints_version = -1  # So that the frames that are running are looked at again.
        self.control.fetch_config()
        if old is None:
            return
        monitoring.set_events(old, 0)
        for code, _ in list(self.watched.values()):
            monitoring.set_local_events(old, code, 0)
        for event in self.callbacks:
            ORIGINAL["register_callback"](old, event, None)
        monitoring.restart_events()

    def watch(self, config: AgentConfig, wakes: int) -> None:
        step, tool = config.step, self.tool.number
        if tool is None:
            return
        wanted = STARTS if config.breakpoints.all or (step and step.enters) else 0
        wanted |= (events.PY_UNWIND if step else 0) | (events.RAISE if step or config.stops_at_raise else 0)
        # Other threads run meanwhile, so nothing is turned off until all that is wanted is on.
        monitoring.set_events(tool, wanted | monitoring.get_events(tool))
        if wanted:
            monitoring.restart_events()
        codes = list(self.watched.values())
        if step and step.code and id(step.code) not in self.watched:
            codes.append((step.code, step.module))
        for code, namespace in [*self.code_past_its_start(config), *codes]:
            self.watch_code(code, namespace)
        self.breakpoints_version = config.breakpoints.version
        monitoring.set_events(tool, wanted)
        if count_wakes() != wakes:
            for call, arguments in self.wake_calls:
                call(*arguments)

    def code_past_its_start(self, config: AgentConfig) -> list[tuple[CodeType, dict[str, Any]]]:
        """What is running now, and may matter to these config."""
        step = config.step
        if self.breakpoints_version != config.breakpoints.version:
            tops: list[FrameType | None] = list(sys._current_frames().values())
        elif step and step.enters and step.thread != _thread.get_ident():
            # That thread may have given way to this one between a function's start and its first line.
            tops = [sys._current_frames().get(step.thread)]
        else:
            tops = []
        return [(frame.f_code, frame.f_globals) for top in tops for frame in frames_from(top)]

    def watch_code(self, code: CodeType, namespace: dict[str, Any]) -> None:
        config = self.control.config
        step = config.step
        wanted = 0
        if config.breakpoints.spots_in(code, namespace) or (step and step.would_enter(code, namespace)):
            wanted = LINES
        if step and step.code is code:
            wanted = LINES | events.PY_RETURN | (events.INSTRUCTION if step.goal == "instruction" else 0)
        if wanted:
            self.watched[id(code)] = code, name_only(namespace)
        was_watched = not wanted and self.watched.pop(id(code), None) is not None
        if (wanted or was_watched) and self.tool.number is not None:
            monitoring.set_local_events(self.tool.number, code, wanted)

    # Each of these disables its event only if the config that it went by are still the latest.
    def on_start(self, code: CodeType, _offset: int) -> object:
        self.control.catch_up()
        config = self.control.config
        self.watch_code(code, sys._getframe(1).f_globals)
        return DISABLE if config is self.control.config else None

    def on_line(self, _code: CodeType, line: int) -> object:
        return self.reach_line(sys._getframe(1), line)

    def on_jump(self, code: CodeType, source: int, target: int) -> object:
        """Each turn of a loop within one line counts as a line, as it does for sys.settrace."""
        line = line_at(code, target) if target <= source else None
        frame = sys._getframe(1)
        is_back_at_entry = line is not None and self.control.note_jump_back(frame, line, target)
        if line and line == line_at(code, source):
            return self.reach_line(frame, line)
        return None if is_back_at_entry else DISABLE

    def reach_line(self, frame: FrameType, line: int) -> object:
        config = self.control.config
        self.control.catch_up()
        matters = self.control.on_line(frame, line)
        return DISABLE if not matters and config is self.control.config else None

    def on_throw(self, code: CodeType, _offset: int, _error: BaseException) -> None:
        self.watch_code(code, sys._getframe(1).f_globals)

    def on_instruction(self, _code: CodeType, _offset: int) -> None:
        self.control.catch_up()
        self.control.on_instruction(sys._getframe(1))

    def on_return(self, _code: CodeType, _offset: int, value: object) -> None:
        self.control.on_frame_end(sys._getframe(1), [value])

    def on_unwind(self, _code: CodeType, _offset: int, _error: BaseException) -> None:
        self.control.catch_up()
        self.control.on_frame_end(sys._getframe(1), [])

    def on_raise(self, _code: CodeType, _offset: int, error: BaseException) -> None:
        self.control.catch_up()
        self.control.on_exception(sys._getframe(1), error)
        if self.control.config.stops_at_raise:
            self.report_raise(self.control, sys._getframe(1), error)
