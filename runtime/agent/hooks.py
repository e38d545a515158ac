"""Starts the agent, and has it hear of `breakpoint()` and of exceptions."""

import _thread
import posix
import sys

from .exceptions import stop_at_raise, stop_at_uncaught
from .failures import watch_test_runners
from .launcher import ask
from .native import has_joined, passing_on, set_wake_calls, watch_modules

if sys.version_info >= (3, 12):
    from .monitoring import Events
else:
    from .tracing import Events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType
    from typing import Any


class Hooks:
    """They stay when a launcher that had attached has left, and then only pass each call on."""

    def __init__(self) -> None:
        self.events = Events(stop_at_raise)
        self.control = self.events.control
        self.usual_breakpoint_hook: Any = sys.breakpointhook
        self.usual_exception_hook: Any = None
        self.usual_thread_hook = _thread._excepthook
        set_wake_calls(self.events.wake_calls)
        watch_modules(["unittest.result", "_pytest.runner", "ipykernel"], self.meet_modules)
        if self.usual_breakpoint_hook is sys.__breakpointhook__:
            sys.breakpointhook = passing_on(self.choose_breakpoint_hook)
        vars(_thread)["_excepthook"] = self.thread_excepthook
        threading = vars(sys.modules["threading"]) if "threading" in sys.modules else {}
        for name in ("excepthook", "__excepthook__"):
            if threading.get(name) is self.usual_thread_hook:
                threading[name] = _thread._excepthook

    # The runtime calls the next four.
    def meet_launcher(self) -> None:
        # An audit hook would tell of it too, but could never be removed.
        if has_joined() and self.usual_exception_hook is None:
            self.usual_exception_hook, sys.excepthook = sys.excepthook, self.excepthook
        self.meet_modules()
        self.events.breakpoints_version = -1  # So that the frames that are running are looked at.
        self.control.start_afresh()

    def meet_modules(self) -> None:
        watch_test_runners(self.control)
        # A Jupyter kernel imports pydevd, which takes the hook even if it has no editor to stop in.
        if "ipykernel" in sys.modules and "pydevd" in str(getattr(sys.breakpointhook, "__module__", "")):
            self.usual_breakpoint_hook, sys.breakpointhook = sys.breakpointhook, passing_on(self.choose_breakpoint_hook)

    def on_uncaught(self, _hook: object, _kind: object, error: BaseException, traceback: TracebackType | None) -> None:
        if sys._getframe().f_back is None and self.usual_exception_hook is None:
            self.stop_unless_interactive(error, traceback)

    def visit(self) -> None:
        self.control.visit(sys._getframe())

    def excepthook(self, kind: type, error: BaseException, traceback: TracebackType | None) -> None:
        if sys._getframe().f_back is None:
            self.stop_unless_interactive(error, traceback)
        self.usual_exception_hook(kind, error, traceback)

    def stop_unless_interactive(self, error: BaseException, traceback: TracebackType | None) -> None:
        """Extensions, which have a frame under them, and the interactive prompt print exceptions and go on."""
        if not hasattr(sys, "ps1"):
            stop_at_uncaught(self.control, error, traceback)

    def thread_excepthook(self, details: Any) -> None:
        stop_at_uncaught(self.control, details.exc_value, details.exc_traceback)
        self.usual_thread_hook(details)

    def choose_breakpoint_hook(self) -> Any:
        """pdb stops in the frame that has called it."""
        is_redirected = not sys.flags.ignore_environment and posix.environ.get(b"PYTHONBREAKPOINT")
        return self.usual_breakpoint_hook if is_redirected or not ask("config") else self.stop_at_call

    def stop_at_call(self, *_arguments: object, **_keywords: object) -> None:
        self.control.stop(sys._getframe(1), "call")
