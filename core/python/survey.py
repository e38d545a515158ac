"""Describes this interpreter, and finds the modules that the arguments name, without importing any of them."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any


class WouldBuildError(Exception):
    """The finder of an editable install wants to rebuild its project."""


def refuse_to_build(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "subprocess.Popen" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        raise WouldBuildError


def say(*fields: object) -> None:
    """Prints a row, as core/util/rows.hpp reads them."""
    escapes = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n"})
    sys.stdout.buffer.write(os.fsencode("\t".join(str(field).translate(escapes) for field in fields) + "\n"))


def find(name: str) -> ModuleSpec | None:
    """As importlib.util.find_spec, but with empty stand-ins for the parent packages."""
    parent = name.rpartition(".")[0]
    path = None
    if parent:
        outer = find(parent)
        if outer is None or outer.submodule_search_locations is None:
            return None
        path = list(outer.submodule_search_locations)
        sys.modules.setdefault(parent, ModuleType(parent)).__path__ = path
    specs = (finder.find_spec(name, path) for finder in sys.meta_path if hasattr(finder, "find_spec"))
    return next((spec for spec in specs if spec is not None), None)


def extensions_in(folders: Iterable[str]) -> list[Path]:
    files = sorted(file for folder in folders for file in Path(folder).rglob("*.so"))
    # A bare .so is more often a library that the package bundles.
    return [file for file in files if file.name.endswith(tuple(EXTENSION_SUFFIXES[:-1]))] or files


def report_module(name: str) -> None:
    try:
        spec = find(name)
    except WouldBuildError:
        return say("problem", name, "is an editable install that cannot be looked up without rebuilding it")
    if spec is None:
        return say("problem", name, f"cannot be imported by {sys.executable}")
    is_extension = (spec.origin or "").endswith(".so")
    libraries = [Path(str(spec.origin))] if is_extension else extensions_in(spec.submodule_search_locations or [])
    for library in libraries:
        say("library", name, library)
    return None if libraries else say("problem", name, f"has no compiled file of its own ({spec.origin})")


def report_torch() -> None:
    for folder in sys.path:
        file = Path(folder, "torch/version.py")
        if file.is_file():
            for version in re.findall(r"^cuda\b.*['\"]([0-9.]+)['\"]", file.read_text(), re.MULTILINE):
                say("torch-cuda", version)
            return


def main() -> None:
    print(flush=True)  # A .pth file may have printed half a line.
    sys.addaudithook(refuse_to_build)
    sys.path[0] = str(Path.cwd())  # As under `python -c`.
    say("version", ".".join(map(str, sys.version_info[:3])))
    say("executable", sys.executable)
    for folder in sys.path:
        if folder.endswith("-packages"):
            say("site", folder)
    report_torch()
    for name in sys.argv[1:]:
        report_module(name)


if __name__ == "__main__":
    main()
