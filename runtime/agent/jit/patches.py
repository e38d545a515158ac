"""Puts our code around a system's own."""

import functools
from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]


def around(owner: object, name: str) -> Callable[[Function], Function]:
    """The function that it decorates is called in place of `owner.name`, and is first given the original."""

    def install(replacement: Function) -> Function:
        original = getattr(owner, name)

        @functools.wraps(original)
        def call(*arguments: Any, **keywords: Any) -> Any:
            return replacement(original, *arguments, **keywords)

        setattr(owner, name, call)
        return replacement

    return install
