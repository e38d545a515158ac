"""Gives the launcher the source that only a module's loader has, such as one in a zip file."""

import posix

from .launcher import ask

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType


def tell_of_sources(frames: list[FrameType], told: set[str]) -> None:
    for frame in frames:
        file, namespace = frame.f_code.co_filename, frame.f_globals
        if file in told or namespace.get("__file__") != file:
            continue
        told.add(file)
        try:
            source = (
                None if posix.access(file, posix.F_OK) else namespace["__loader__"].get_source(namespace["__name__"])
            )
        except Exception:  # A loader need not have it.
            continue
        if source:
            ask("source", file, source)
