"""The way to the launcher, which is there under `catch` too."""

from ..launcher import converse
from ..native import exchange_about_kernels


def ask(*fields: object) -> list[str]:
    return converse(exchange_about_kernels, fields)
