"""Meets each system as the program imports it."""

import sys

from ..native import watch_modules
from .asking import ask
from .systems import CACHE, SYSTEMS, System

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Hooks:
    def __init__(self) -> None:
        self.awaited = [system.module for system in SYSTEMS]
        watch_modules(self.awaited, self.meet_modules)

    def meet_modules(self) -> None:
        """Just before the first line of such a module."""
        for system in SYSTEMS:
            if system.module in self.awaited and (module := sys.modules.get(system.module)) is not None:
                self.awaited.remove(system.module)
                meet(system, module)


def meet(system: System, module: "Any") -> None:
    """One that has no adapter reads its variables as it is imported."""

    def follow_if_known() -> None:
        introduce(system, version := installed_version(system), module)
        if system.knows(version):
            follow(system)

    if system.adapter:
        after_import(module, follow_if_known)
    elif cache := introduce(system, installed_version(system), module):
        from os import environ

        environ.update({name: cache[0] if value == CACHE else value for name, value in system.environment})
        after_import(module, lambda: follow(system))


def introduce(system: System, version: str, module: "Any") -> list[str]:
    """The answer is a folder for its cache, if it is to compile all of its kernels for debugging."""
    if not version:  # It is another module of that name.
        return []
    known = " to ".join(dict.fromkeys(system.versions))
    way = "unknown" if not system.knows(version) else "each" if system.adapter else "all"
    sources = system.sources and f"{module.__path__[0]}/{system.sources}"
    return ask("system", system.name, version, known, way, sources, *system.autotuner, *system.marks)


def follow(system: System) -> None:
    try:
        for owner, name, value in system.settings:
            setattr(sys.modules[owner], name, value)
        if system.adapter:
            __import__(system.adapter, globals(), None, ("",), 1)
    except Exception as error:
        ask("not-followed", system.name, f"{type(error).__name__}: {error}")


def installed_version(system: System) -> str:
    if version := getattr(sys.modules.get(system.packages[0]), "__version__", ""):
        return str(version)
    from importlib import metadata

    found = (each.version for name in system.packages for each in metadata.distributions(name=name))
    return next(found, "")


def after_import(module: "Any", callback: "Callable[[], None]") -> None:
    """The import system notes its end in the module's spec. A finder of ours would show in `sys.meta_path`."""
    spec = getattr(module, "__spec__", None)
    if not getattr(spec, "_initializing", False):
        return callback()
    usual = type(spec)

    def set_attribute(_spec: object, name: str, value: object) -> None:
        object.__setattr__(spec, name, value)
        if name == "_initializing" and not value:
            object.__setattr__(spec, "__class__", usual)
            if sys.modules.get(module.__name__) is not None:
                callback()

    spec.__class__ = type(usual.__name__, (usual,), {"__setattr__": set_attribute})
    return None
