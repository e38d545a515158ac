"""Describes the exception that ends a rank. It runs in the program, and imports nothing."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType

LONGEST_TEXT = 1000


def describe(_hook: object, kind: type, error: BaseException, traceback: "TracebackType | None") -> bytes:
    """Gives nothing for one that an extension has only printed."""
    if sys._getframe().f_back is not None or isinstance(error, KeyboardInterrupt):
        return b""
    places: list[str] = []
    while traceback is not None:
        code = traceback.tb_frame.f_code
        places[:0] = code.co_name, code.co_filename, str(traceback.tb_lineno)
        traceback = traceback.tb_next
    text = f"{kind.__name__}: {error}"[:LONGEST_TEXT].replace("\0", " ")
    return "\0".join([text, *places]).encode("utf-8", "backslashreplace")
