"""Runs in the program before its first line, and makes it import the debug build's extension modules.

It imports only what the interpreter has already loaded, so that the program sees no other change.
"""

import _frozen_importlib as bootstrap
import _frozen_importlib_external as loaders
import posix
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from importlib.machinery import ModuleSpec
    from importlib.metadata import Distribution, DistributionFinder
    from types import ModuleType

# Laid out as the project's wheel is, with links to the user's Python files.
MODULES = posix.environ[b"PYCUDADBG_MODULES"].decode(sys.getfilesystemencoding(), "surrogateescape")


def exists(path: str) -> bool:
    return posix.access(path, posix.F_OK)


def followed(path: str) -> str:
    try:
        return posix.readlink(path)
    except OSError:
        return path


class DebugModuleLoader(loaders.ExtensionFileLoader):
    def create_module(self, spec: "ModuleSpec") -> "ModuleType":
        try:
            return super().create_module(spec)
        except ImportError as error:
            if "undefined symbol" in str(error):
                error.msg += (
                    "\npycudadbg: this is the debug build. An optimised one can do without the definition of an"
                    " `inline` C function or a static member. Add it, or leave that file out with `build --only`."
                )
            raise


class DebugBuildFinder:
    """Finds the build's extensions before anyone else does, and its Python files only if nobody else can."""

    def __init__(self) -> None:
        self.top_names = {entry.partition(".")[0] for entry in posix.listdir(MODULES)}

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name.partition(".")[0] not in self.top_names:
            return None
        stem = f"{MODULES}/{name.replace('.', '/')}"
        for base in (f"{stem}/__init__", stem):
            for file in [base + suffix for suffix in loaders.EXTENSION_SUFFIXES]:
                if exists(file):
                    return loaders.spec_from_file_location(name, file, loader=DebugModuleLoader(name, file))
            if exists(f"{base}.py"):
                usual = self.usual_spec(name, path, target)
                # A folder of C++ sources that has the package's name reads as a namespace package.
                if usual is not None and usual.origin is not None:
                    return usual
                return loaders.spec_from_file_location(name, followed(f"{base}.py"))
        if exists(f"{stem}/"):
            return self.usual_spec(name, path, target) or bootstrap.ModuleSpec(name, None, is_package=True)
        return None

    def usual_spec(self, name: str, path: "Sequence[str] | None", target: "ModuleType | None") -> "ModuleSpec | None":
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
        return next((spec for spec in specs if spec is not None), None)


class DebugBuildMetadata:
    """Lets a package that is not installed ask for its own version."""

    def find_spec(self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None) -> None:
        return None

    def find_distributions(self, context: "DistributionFinder.Context") -> "Iterable[Distribution]":
        from importlib.metadata import MetadataPathFinder

        if context.name is None or context.path is not sys.path:
            return ()
        return MetadataPathFinder().find_distributions(type(context)(name=context.name, path=[MODULES]))


# A process that outlives the run can find the build gone.
if exists(MODULES):
    sys.meta_path[:] = [DebugBuildFinder(), *sys.meta_path, DebugBuildMetadata()]
