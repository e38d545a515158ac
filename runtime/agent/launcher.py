"""Questions for the launcher, which gdb/python/agent.cpp answers. Each way goes a list of texts."""

import sys

from .native import exchange, wait_for_turn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

_users_files: dict[str, bool] = {}
_is_given_as_text = sys.argv[:1] == ["-c"]


def converse(send: Callable[[bytes], bytes], fields: tuple[object, ...]) -> list[str]:
    question = "\0".join([str(field).replace("\0", "\\x00") for field in fields])
    try:
        answer = send(question.encode("utf-8", "surrogateescape"))
    except UnicodeEncodeError:
        answer = send(question.encode("utf-8", "backslashreplace"))
    return answer.decode("utf-8", "surrogateescape").split("\0") if answer else []


def ask(*fields: object) -> list[str]:
    """Gives nothing if this process is not the one being debugged, as after a fork."""
    return converse(exchange, fields)


def ask_in_turn(topic: str, *fields: object) -> list[str]:
    """While another thread evaluates an expression, the launcher may have this one wait, without the GIL."""
    while (answer := ask(topic, *fields)) == ["wait"]:
        wait_for_turn(f"turn\0{topic}".encode())
    return answer


def is_users(code: CodeType, namespace: dict[str, Any]) -> bool:
    file = code.co_filename
    if file == "<string>":  # As well as `-c`, dataclasses and named tuples make such code.
        return _is_given_as_text and namespace.get("__name__") == "__main__"
    verdict = _users_files.get(file)
    if verdict is None:
        verdict = _users_files[file] = ask("is-users", file) == ["1"]
    return verdict


def is_users_frame(frame: FrameType) -> bool:
    return is_users(frame.f_code, frame.f_globals)


def forget_whose_files_are() -> None:
    _users_files.clear()
