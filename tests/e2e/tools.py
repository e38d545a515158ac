"""Finds what the tests need. Outside CI, a missing tool skips a test and says why."""

import functools
import importlib.metadata
import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PYCUDADBG = Path(os.environ.get("PYCUDADBG", ROOT / "build/bin/pycudadbg")).absolute()
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
TOOLS = Path(os.environ.get("PYCUDADBG_TOOLS", CACHE / "pycudadbg-dev"))
# `scripts/matrix` sets these.
DEBUGGER = os.environ.get("PYCUDADBG_TEST_DEBUGGER", "auto")
COMPILER = os.environ.get("PYCUDADBG_TEST_COMPILER", "g++")
IS_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
HAS_GPU = Path("/dev/nvidiactl").exists()


def missing(what):
    reason = f"{what} is not installed; see docs/contributing.md"
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def works(*command):
    return subprocess.run(command, check=False, capture_output=True).returncode == 0


def find(name, environment=None):
    if Path(DEBUGGER).name == name:
        return DEBUGGER
    installed = TOOLS / (environment or name) / "bin" / name
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/local/cuda/bin")
    return str(installed) if installed.exists() else found


def program(name):
    return find(name) or missing(name)


def wheel():
    return next(ROOT.glob("dist/*.whl"), None) or missing("the wheel that scripts/wheel builds")


def require_modules(*names):
    for name in names:
        if not importlib.util.find_spec(name):
            missing(name)


def folder_with(package, parent):
    """A folder for PYTHONPATH that holds just this one of our packages."""
    distribution = importlib.metadata.distribution(package)
    folder = parent / f"only-{package}"
    folder.mkdir()
    for name in {file.parts[0] for file in distribution.files} - {".."}:
        (folder / name).symlink_to(distribution.locate_file(name))
    return str(folder)


@functools.cache
def python(version):
    path = find(f"python{version}")
    if not path or not works(path, "-c", ""):
        missing(f"Python {version}")
    return output(path, "-c", "import sys; print(sys.executable)")


def python_with(modules, folder, description):
    """This one if it has them, or else the one in that folder of the tools."""
    has_all = f"import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, {modules!r})))"
    for path in (sys.executable, TOOLS / folder / "bin/python"):
        if Path(path).exists() and works(path, "-c", has_all):
            return str(path)
    return missing(description)


@functools.cache
def torch_python():
    return python_with(["torch"], "torch", "PyTorch")


@functools.cache
def kernel_compilers_python():
    """One that has PyTorch, Triton, CuPy and Numba-CUDA."""
    return python_with(["triton", "cupy", "numba_cuda"], "kernel-compilers", "Triton, CuPy or Numba-CUDA")


def torchrun(ranks, *placing):
    """The start of a command. It keeps to this machine, unless `placing` says where the nodes meet."""
    placing = placing or ("--standalone", "--local-addr=127.0.0.1")
    return [torch_python(), "-m", "torch.distributed.run", *placing, f"--nproc-per-node={ranks}"]
