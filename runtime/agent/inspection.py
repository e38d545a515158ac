"""Serves the launcher's requests in a thread that is held: expressions, assignments and local variables."""

import _signal
import sys

from .native import write_locals_back
from .printing import ShownOutput
from .reprs import describe, describe_in_lines, is_plain_array

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

CANCEL_SIGNAL = 63  # As in protocol.hpp.
OPTIMIZED, VARARGS, VARKEYWORDS = 0x1, 0x4, 0x8
HIDDEN_NAMES = ("__", ".", "@py")  # The last are pytest's, for the parts of an assertion.
LONGEST_MESSAGE = 2_000
LONGEST_VARIABLE = 2_000
LONGEST_VALUE = 20_000


class Uncompiled:
    """Inside a function under torch.compile, PyTorch would compile whatever we call."""

    def __enter__(self) -> None:
        hook = getattr(getattr(sys.modules.get("torch._C"), "_dynamo", None), "eval_frame", None)
        self.set_callback = getattr(hook, "set_eval_frame", lambda _callback: None)
        self.callback = self.set_callback(None)

    def __exit__(self, *_problem: object) -> None:
        self.set_callback(self.callback)


class Inspection:
    def __init__(self, frames: list[FrameType]) -> None:
        self.frames = frames
        self.shown: list[object] = []  # The launcher may read these from memory until the thread goes on.
        self.is_working = False
        try:
            self.usual_handler = _signal.signal(CANCEL_SIGNAL, self.cancel)
        except ValueError:  # Only the main thread has handlers.
            self.usual_handler = None

    def close(self) -> None:
        if self.usual_handler is not None:
            _signal.signal(CANCEL_SIGNAL, _signal.SIG_IGN)  # This drops one that the program has blocked until now.
            _signal.signal(CANCEL_SIGNAL, self.usual_handler)

    def cancel(self, _signal: int, _frame: FrameType | None) -> None:
        if self.is_working:
            self.is_working = False  # The launcher repeats the signal, which must not cut a clean-up short.
            raise KeyboardInterrupt

    def answer(self, action: str, depth: str, text: str) -> list[object]:
        try:
            try:
                self.is_working = True
                with Uncompiled(), ShownOutput():
                    return ["ok", *self.work(action, self.frames[int(depth)], text)]
            finally:
                self.is_working = False
        except BaseException as error:
            return ["error", describe_exception(error)]

    def work(self, action: str, frame: FrameType, text: str) -> list[object]:
        """A name, a text and an address for each value. With no text, the launcher is to describe it."""
        if action == "evaluate":
            value = evaluate(frame, text)
            return self.show(text, value, describe(value, LONGEST_VALUE))
        if action == "pretty":
            value = evaluate(frame, text)
            return self.show(text, value, describe_in_lines(value, LONGEST_VALUE))
        if action == "names":
            names = dir(evaluate(frame, text)) if text else [*namespace_of(frame), *frame.f_builtins]
            return [field for name in names for field in (name, "-", 0)]
        if action == "jump":
            jump(frame, int(text))
            return []
        if action == "fetch":
            return self.show(text, evaluate(frame, text), "")
        if action == "copy-to-host":  # The tensor that was just fetched, or this attribute of it.
            tensor: Any = getattr(self.shown[-1], text) if text else self.shown[-1]
            return self.show(text, tensor.detach().resolve_conj().resolve_neg().cpu(), "")
        fields = []
        for name, value in variables_of(frame, action == "locals"):
            fields += self.show(name, value, "" if is_plain_array(value) else describe(value, LONGEST_VARIABLE))
        return fields

    def show(self, name: str, value: object, text: str) -> list[object]:
        self.shown.append(value)
        return [name, text, id(value)]


def is_from_signal_handler(error: BaseException) -> bool:
    handlers = [getattr(_signal.getsignal(number), "__code__", None) for number in range(1, _signal.NSIG)]
    traceback = error.__traceback__
    while traceback and not any(traceback.tb_frame.f_code is code for code in handlers):
        traceback = traceback.tb_next
    return traceback is not None


def describe_exception(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:
        message = ""
    cut = message if len(message) <= LONGEST_MESSAGE else message[:LONGEST_MESSAGE] + "..."
    return f"{type(error).__name__}: {cut}" if cut else type(error).__name__


def namespace_of(frame: FrameType) -> dict[str, Any]:
    """One mapping for globals and locals, as otherwise a comprehension or a lambda could not see the locals."""
    if frame.f_locals is frame.f_globals:
        return frame.f_globals
    code, namespace = frame.f_code, dict(frame.f_globals)
    # A function's variable hides a global of its name even before it has a value.
    for name in (*code.co_varnames, *code.co_cellvars) if code.co_flags & OPTIMIZED else ():
        namespace.pop(name, None)
    return namespace | locals_of(frame)


def locals_of(frame: FrameType) -> dict[str, Any]:
    variables = dict(frame.f_locals)
    drop_snapshot(frame)
    return variables


def drop_snapshot(frame: FrameType) -> None:
    """Before 3.13 a function's f_locals is a copy, which would keep alive what the program later deletes."""
    code, snapshot = frame.f_code, frame.f_locals
    is_only_ours = sys.getrefcount(snapshot) <= 3  # The frame's, this one and the argument: not one from locals().
    if sys.version_info < (3, 13) and code.co_flags & OPTIMIZED and is_only_ours:
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            snapshot.pop(name, None)


def variables_of(frame: FrameType, with_locals: bool) -> list[tuple[str, object]]:
    code, variables = frame.f_code, locals_of(frame)
    if not with_locals:
        count = code.co_argcount + code.co_kwonlyargcount + bool(code.co_flags & VARARGS)
        arguments = code.co_varnames[: count + bool(code.co_flags & VARKEYWORDS)]
        return [(name, variables[name]) for name in arguments if name in variables]
    return [(str(name), value) for name, value in variables.items() if not str(name).startswith(HIDDEN_NAMES)]


def evaluate(frame: FrameType, text: str) -> Any:
    """An expression's value. For a statement, that of what it assigned to, if that can be read with no call."""
    try:
        code, is_statement = compile(text, "<expression>", "eval", dont_inherit=True), False
    except SyntaxError:
        code, is_statement = compile(text, "<expression>", "exec", dont_inherit=True), True
    namespace = namespace_of(frame)
    before = dict(namespace)
    try:
        value = eval(code, namespace)
    finally:
        assigned = {name: new for name, new in namespace.items() if name not in before or before[name] is not new}
        assigned.pop("__builtins__", None)
        if namespace is not frame.f_globals:
            assign(frame, assigned)
            drop_snapshot(frame)
    if namespace is not frame.f_globals and before.keys() - namespace.keys():
        raise NameError("a function's variables cannot be deleted from here; assign None instead")
    if not is_statement:
        return value
    target = text.partition("=")[0].strip(" +-*/%&|^<>@")
    try:
        return None if "(" in target else eval(compile(target, "<expression>", "eval", dont_inherit=True), namespace)
    except SyntaxError:
        return None


def jump(frame: Any, line: int) -> None:
    tracer = frame.f_trace
    frame.f_trace = tracer or jump  # Before 3.12 only a frame that has one may be moved.
    try:
        frame.f_lineno = line
    finally:
        frame.f_trace = tracer


def assign(frame: FrameType, assigned: dict[str, Any]) -> None:
    code, variables = frame.f_code, frame.f_locals
    own_names = {*variables, *code.co_varnames, *code.co_cellvars, *code.co_freevars}
    for name, value in assigned.items():
        (frame.f_globals if name in frame.f_globals and name not in own_names else variables)[name] = value
    if assigned and sys.version_info < (3, 13):
        write_locals_back(frame)
