"""Decides, from what the launcher config, whether an event is a stop, and holds the thread there."""

import _thread

from .breakpoints import Breakpoint, Breakpoints
from .launcher import ask, ask_in_turn, forget_whose_files_are
from .native import count_wakes, note_config, raise_recursion_limit, trap
from .sources import tell_of_sources
from .step import FIELDS, Step, frames_from

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType

HEADROOM = 200
MOST_INTERRUPTIONS = 100
GONE = 1 << 62  # A version later than any.


class AgentConfig:
    def __init__(self, version: int, breakpoints: Breakpoints, step: Step | None, stops_at_raise: bool) -> None:
        self.version = version
        self.breakpoints = breakpoints
        self.step = step
        self.stops_at_raise = stops_at_raise


class Control:
    """Any thread may be in here at any time, so the config are replaced whole, and never by older ones."""

    def __init__(self, watch: Callable[[AgentConfig, int], None]) -> None:
        self.watch = watch
        self.config = AgentConfig(0, Breakpoints(0, []), None, False)
        self.wakes_seen = 0
        self.held_threads: set[int] = set()
        self.looping_threads: set[int] = set()
        self.told_files: set[str] = set()
        self.shown_in_visits: list[object] = []  # The launcher may read these from memory until it next has news.

    def start_afresh(self) -> None:
        """For a launcher that knows nothing of an earlier one's config."""
        self.config = AgentConfig(0, Breakpoints(-1, []), None, False)
        self.told_files.clear()
        self.fetch_config()

    def catch_up(self) -> bool:
        """After the launcher has woken us. Says whether it had."""
        is_due = count_wakes() != self.wakes_seen
        if is_due:
            self.fetch_config()
        return is_due

    def fetch_config(self) -> None:
        wakes = count_wakes()
        if not self.held_threads:
            self.shown_in_visits.clear()
        answer = ask_in_turn("config") or [str(GONE), str(GONE), *["0"] * (1 + FIELDS)]
        version, breakpoints_version, raises, *rest = answer
        breakpoints, step = self.config.breakpoints, self.config.step
        if int(breakpoints_version) != breakpoints.version:
            forget_whose_files_are()
            breakpoints = Breakpoints(int(breakpoints_version), rest[FIELDS:])
        if step is None or step.serial != rest[0]:
            step = Step(*rest[:FIELDS]) if rest[0] != "0" else None
        config = AgentConfig(int(version), breakpoints, step, raises == "1")
        if config.version > self.config.version:
            self.config = config
            note_config()
        self.apply(wakes)

    def apply(self, wakes: int) -> None:
        applied = None
        while applied is not self.config:
            applied = self.config
            self.watch(applied, wakes)
        self.wakes_seen = wakes

    def on_line(self, frame: FrameType, line: int) -> bool:
        """Says whether this line may matter again."""
        config, thread = self.config, _thread.get_ident()
        step, code = config.step, frame.f_code
        spots = config.breakpoints.spots_in(code, frame.f_globals).get(line, ())
        if spots and thread not in self.held_threads:
            is_looping = thread in self.looping_threads
            self.looping_threads.discard(thread)
            reached = [
                each
                for each in spots
                if each.last_offset is None or (frame.f_lasti <= each.last_offset and not is_looping)
            ]
            hits = [field for each in reached for field in test(each.breakpoint, frame)]
            # A log point leaves the step to go on.
            if hits and self.stop(frame, "breakpoint", *hits) and self.config.step is not step:
                return True
        if step is None:
            return bool(spots)
        if step.ends_at_line(frame, thread):
            self.stop(frame, "step", step.serial)
        return bool(spots) or step.code is code or step.would_enter(code, frame.f_globals)

    def note_jump_back(self, frame: FrameType, line: int, target: int) -> bool:
        """From 3.14 a loop can start at a function's very first instruction. Says whether this one does."""
        spots = self.config.breakpoints.spots_in(frame.f_code, frame.f_globals).get(line, ())
        is_entry = any(each.last_offset is not None and target <= each.last_offset for each in spots)
        if is_entry and _thread.get_ident() not in self.held_threads:
            self.looping_threads.add(_thread.get_ident())
        return is_entry

    def on_instruction(self, frame: FrameType) -> None:
        step = self.config.step
        if step is not None and step.ends_at_instruction(frame):
            self.stop(frame, "step", step.serial)

    def on_exception(self, frame: FrameType, error: BaseException) -> None:
        step = self.config.step
        if step is not None and step.waits_in(frame):
            step.note_exception(error)

    def on_frame_end(self, frame: FrameType, returned: list[object]) -> None:
        step = self.config.step
        if step is not None and step.waits_in(frame):
            step.leave_frame(frame, _thread.get_ident(), returned)
            self.apply(self.wakes_seen)

    def stop(self, frame: FrameType, *report: object) -> bool:
        return self.hold(list(frames_from(frame)), *report)

    def hold(self, frames: list[FrameType], *report: object) -> bool:
        """Says whether the launcher wanted the stop."""
        thread = _thread.get_ident()
        if thread in self.held_threads:
            return False
        raise_recursion_limit(HEADROOM)
        self.held_threads.add(thread)
        try:
            is_wanted = ask_in_turn("stop", *report) == ["1"]
            if is_wanted:
                tell_of_sources(frames, self.told_files)
                serve(frames)
        finally:
            self.held_threads.discard(thread)
            self.fetch_config()
            raise_recursion_limit(-HEADROOM)
        return is_wanted

    def visit(self, frame: FrameType) -> None:
        """Answers one request in a thread that has stopped in compiled code."""
        from .inspection import Inspection

        thread = _thread.get_ident()
        was_held = thread in self.held_threads
        self.held_threads.add(thread)
        inspection = Inspection(list(frames_from(frame)))
        try:
            if request := ask("request"):
                ask("result", *inspection.answer(*request))
        finally:
            inspection.close()
            self.shown_in_visits += inspection.shown
            if not was_held:
                self.held_threads.discard(thread)


def serve(frames: list[FrameType]) -> None:
    """Traps, and answers requests until there are none.

    The program's signal handlers can run at any point in here. What they raise is kept until the thread goes on.
    """
    raised: list[BaseException] = []
    request: list[str] = []
    inspection, must_trap = None, True
    while len(raised) < MOST_INTERRUPTIONS:
        try:
            if must_trap:
                must_trap = False
                trap()
            request = request or ask_in_turn("request")
            if not request:
                break
            if request == ["trap-again"]:
                must_trap, request = True, []
                continue
            from .inspection import Inspection

            inspection = inspection or Inspection(frames)
            # The launcher may have given up waiting for it.
            must_trap, request = ask("result", *inspection.answer(*request)) == ["1"], []
        except BaseException as error:
            raised.append(error)
    if inspection:
        inspection.close()
    if raised:
        raise raised[0]


def test(breakpoint: Breakpoint, frame: FrameType) -> tuple[str, ...]:
    """For a hit, its number and what its condition raised."""
    if not breakpoint.condition:
        return breakpoint.number, ""
    from .inspection import Uncompiled, describe_exception, is_from_signal_handler, namespace_of

    try:
        if breakpoint.compiled_condition is None:
            breakpoint.compiled_condition = compile(breakpoint.condition, "<condition>", "eval", dont_inherit=True)
        with Uncompiled():
            return (breakpoint.number, "") if eval(breakpoint.compiled_condition, namespace_of(frame)) else ()
    except Exception as error:
        if is_from_signal_handler(error):
            raise
        return breakpoint.number, describe_exception(error)
