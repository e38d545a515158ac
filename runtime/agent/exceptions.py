"""Stops for exceptions, with the frames of their tracebacks and of their causes."""

from .launcher import is_users_frame
from .native import FILE
from .step import frames_from, is_control_flow

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType, TracebackType

    from .control import Control

    Entries = list[tuple[FrameType, int]]

MOST_CAUSES = 16


def stop_at_raise(control: Control, frame: FrameType, error: BaseException) -> None:
    """In the first frame of the user's that the exception meets."""
    if is_control_flow(error) or not is_users_frame(frame):
        return
    if not any(is_users_frame(each) for each, _ in entries_of(error.__traceback__) if each is not frame):
        stop(control, "raised", error, [], list(frames_from(frame)))


def stop_at_uncaught(control: Control, error: BaseException | None, traceback: TracebackType | None) -> None:
    entries = entries_of(traceback)
    if error is not None and entries and not isinstance(error, (KeyboardInterrupt, SystemExit)):
        stop(control, "uncaught", error, entries, [])


def stop_at_failure(control: Control, error: BaseException, traceback: TracebackType | None) -> None:
    entries = entries_of(traceback)
    if any(is_users_frame(frame) for frame, _ in entries):
        stop(control, "failure", error, entries, [])


def stop(control: Control, reason: str, error: BaseException, entries: Entries, running: list[FrameType]) -> None:
    """The launcher is told of each exception in turn: its text, how many frames it has, and their places."""
    from .inspection import describe_exception

    frames = running
    report: list[object] = []
    for text, each in [(describe_exception(error), entries), *causes_of(error)]:
        frames += [frame for frame, _ in each]
        report += [text, len(each)]
        report += [field for frame, line in each for field in (frame.f_code.co_name, frame.f_code.co_filename, line)]
    control.hold(frames, reason, *report)


def causes_of(error: BaseException) -> list[tuple[str, Entries]]:
    """Those that Python would print with it, the nearest first."""
    from .inspection import describe_exception

    causes: list[tuple[str, Entries]] = []
    seen = {id(error)}
    while len(seen) <= MOST_CAUSES:
        cause = error.__cause__ if error.__suppress_context__ else error.__context__
        if cause is None or id(cause) in seen:
            break
        relation = "caused by" if error.__suppress_context__ else "raised while handling"
        causes.append((f"{relation} {describe_exception(cause)}", entries_of(cause.__traceback__)))
        seen.add(id(error := cause))
    return causes


def entries_of(traceback: TracebackType | None) -> Entries:
    """Innermost first."""
    entries = []
    while traceback is not None:
        if traceback.tb_frame.f_code.co_filename != FILE:
            entries.append((traceback.tb_frame, traceback.tb_lineno or 0))
        traceback = traceback.tb_next
    return entries[::-1]
