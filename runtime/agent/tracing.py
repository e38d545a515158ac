"""Events from the C trace function in tracer.cpp, in 3.10 and 3.11."""

import sys

from .control import AgentConfig, Control
from .native import mark_line, retrace, set_tracer
from .step import frames_from

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

EXCEPTION, LINE, RETURN, OPCODE = 1, 2, 3, 7
RETURN_VALUE = 83


class Events:
    def __init__(self, on_raise: Callable[[Control, FrameType, BaseException], None]) -> None:
        self.control = Control(self.watch)
        self.report_raise = on_raise
        self.breakpoints_version = 0
        self.wake_calls: list[tuple[Any, tuple[int, ...]]] = []
        set_tracer(self.wants, self.on_event)

    def watch(self, config: AgentConfig, wakes: int) -> None:
        step = config.step
        if self.breakpoints_version != config.breakpoints.version:
            for top in sys._current_frames().values():
                for frame in frames_from(top):
                    self.wants(frame.f_code, frame.f_globals)
            self.breakpoints_version = config.breakpoints.version
        hears_all = step is not None or config.stops_at_raise
        retrace(hears_all or bool(config.breakpoints.all), hears_all, wakes)

    def wants(self, code: CodeType, namespace: dict[str, Any]) -> bool:
        config = self.control.config
        step = config.step
        spots = config.breakpoints.spots_in(code, namespace)
        for line in spots:
            mark_line(line)
        is_stepped = step is not None and (step.code is code or step.would_enter(code, namespace))
        return bool(spots) or is_stepped or config.stops_at_raise

    def on_event(self, frame: FrameType, event: int, has_argument: bool, argument: Any) -> None:
        self.control.catch_up()
        if event == LINE:
            self.control.on_line(frame, frame.f_lineno)
        elif event == OPCODE:
            self.control.on_instruction(frame)
            step = self.control.config.step
            frame.f_trace_opcodes = step is not None and step.waits_in(frame) and step.goal == "instruction"
        elif event == EXCEPTION:
            self.control.on_exception(frame, argument[1])
            if self.control.config.stops_at_raise:
                argument[1].__traceback__ = argument[2]
                self.report_raise(self.control, frame, argument[1])
        elif event == RETURN and not has_argument:
            self.control.on_frame_end(frame, [])
        elif event == RETURN and frame.f_code.co_code[frame.f_lasti] == RETURN_VALUE:  # Not a yield.
            self.control.on_frame_end(frame, [argument])
