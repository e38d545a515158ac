"""Starts the agent, and has it hear of `breakpoint()` and of exceptions."""

import _thread
import posix
import sys

from .control import Control
from .launcher import ask, is_users_frame
from .native import FILE, set_hooks

if sys.version_info >= (3, 12):
    from .monitoring import Events
else:
    from .tracing import Events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType, TracebackType
    from typing import Any


def stop_at_raise(control: Control, frame: FrameType, error: BaseException) -> None:
    """In the first frame of the user's that the exception meets."""
    if isinstance(error, (StopIteration, StopAsyncIteration, GeneratorExit)) or not is_users_frame(frame):
        return
    if not any(is_users_frame(each) for each, _ in entries_of(error.__traceback__) if each is not frame):
        from .inspection import describe_exception

        control.stop(frame, "raised", describe_exception(error))


def entries_of(traceback: TracebackType | None) -> list[tuple[FrameType, int]]:
    """Innermost first."""
    entries = []
    while traceback is not None:
        if traceback.tb_frame.f_code.co_filename != FILE:
            entries.append((traceback.tb_frame, traceback.tb_lineno or 0))
        traceback = traceback.tb_next
    return entries[::-1]


def stop_at_uncaught(control: Control, error: BaseException | None, traceback: TracebackType | None) -> None:
    entries = entries_of(traceback)
    if error is None or not entries or isinstance(error, (KeyboardInterrupt, SystemExit)):
        return
    from .inspection import describe_exception

    places = [field for frame, line in entries for field in (frame.f_code.co_name, frame.f_code.co_filename, line)]
    control.hold([frame for frame, _ in entries], "uncaught", describe_exception(error), *places)


def install() -> None:
    events = Events(stop_at_raise)
    control = events.control
    usual_breakpoint_hook, usual_thread_hook = sys.breakpointhook, _thread._excepthook

    def breakpointhook(*arguments: Any, **keywords: Any) -> Any:
        is_redirected = not sys.flags.ignore_environment and posix.environ.get(b"PYTHONBREAKPOINT")
        if is_redirected or not ask("config"):
            return usual_breakpoint_hook(*arguments, **keywords)
        control.stop(sys._getframe(1), "call")
        return None

    def excepthook(_hook: object, _kind: object, error: BaseException, traceback: TracebackType | None) -> None:
        # Extensions and the interactive prompt also print exceptions, and go on.
        if sys._getframe().f_back is None and not hasattr(sys, "ps1"):
            stop_at_uncaught(control, error, traceback)

    def thread_excepthook(details: Any) -> None:
        stop_at_uncaught(control, details.exc_value, details.exc_traceback)
        usual_thread_hook(details)

    set_hooks(excepthook, events.wake_calls)
    if usual_breakpoint_hook is sys.__breakpointhook__:
        sys.breakpointhook = breakpointhook
    vars(_thread)["_excepthook"] = thread_excepthook
    threading = vars(sys.modules["threading"]) if "threading" in sys.modules else {}
    for name in ("excepthook", "__excepthook__"):
        if threading.get(name) is usual_thread_hook:
            threading[name] = thread_excepthook
    control.fetch_config()
