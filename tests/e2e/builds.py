"""Compiles the programs that the tests debug. Results are kept, by their sources and command."""

import fcntl
import functools
import hashlib
import importlib.util
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import tools

PROGRAMS = tools.ROOT / "tests/programs"
DEBUG = ("-g", "-O0", "-fstandalone-debug") if "clang" in tools.COMPILER else ("-g", "-O0")  # As `build` would.


def line(mark):
    """The file name and line that hold the comment `// @mark`."""
    for path in PROGRAMS.glob("*.[ch]*"):
        for number, text in enumerate(path.read_text().splitlines(), 1):
            if re.search(rf"// @{mark}$", text):
                return path.name, number
    raise LookupError(mark)


def marked(file, mark):
    """The same for `# @mark` in a Python file."""
    lines = file.read_text().splitlines()
    return file.name, next(number for number, text in enumerate(lines, 1) if text.endswith(f"# @{mark}"))


def at(mark):
    return "{}:{}".format(*line(mark))


def cached(name, command, sources=PROGRAMS):
    """Runs `command` with `-o`, unless an earlier run has made the same file."""
    command = [str(word) for word in command]
    digest = hashlib.sha256(repr(command).encode())
    inputs = [path for path in sorted(sources.glob("*.*")) if path.suffix == ".hpp" or str(path) in command]
    for path in inputs:
        digest.update(path.read_bytes())
    result = tools.TOOLS / "built" / digest.hexdigest()[:16] / name
    result.parent.mkdir(parents=True, exist_ok=True)
    with (result.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not result.exists():
            draft = result.with_suffix(".draft")
            subprocess.run([*command, "-o", draft], check=True)
            draft.rename(result)
        # A new checkout has the same sources with later times, which would make the file look stale.
        if any(path.stat().st_mtime_ns > result.stat().st_mtime_ns for path in inputs):
            result.touch()
    return result


@functools.cache
def python_include(python):
    return tools.output(python, "-c", "import sysconfig; print(sysconfig.get_path('include'))")


def sample_command(source, flags=DEBUG, python=None):
    """With no `python`, it is built for the stable ABI, which every version loads."""
    abi = [] if python or tools.IS_FREE_THREADED else ["-DPy_LIMITED_API=0x030A0000"]
    include = python_include(python or sys.executable)
    return [tools.COMPILER, "-std=c++17", "-shared", "-fPIC", "-pthread", *flags, *abi, f"-I{include}", source]


def sample(flags=DEBUG, python=None):
    return cached("sample.so", sample_command(PROGRAMS / "sample.cpp", flags, python))


def sample_in(folder, name="sample.cpp", content=None, flags=()):
    """Builds the sample from a copy of its source in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(PROGRAMS / "sample.hpp", folder)
    (folder / name).write_bytes(content or (PROGRAMS / "sample.cpp").read_bytes())
    subprocess.run(
        [*sample_command(folder / name, (*DEBUG, *flags)), "-o", folder / "sample.so"], cwd=folder, check=True
    )


def plain():
    return cached("libplain.so", [tools.COMPILER, "-shared", "-fPIC", *DEBUG, PROGRAMS / "plain.cpp"])


def binding(layer):
    """An extension for this Python, made with pybind11, nanobind or Cython."""
    tools.require_modules("Cython" if layer == "cython" else layer)
    compiler = [tools.COMPILER, "-std=c++17", "-shared", "-fPIC", *DEBUG, f"-I{python_include(sys.executable)}"]
    if layer == "cython":
        source = cached("cython_module.cpp", [sys.executable, "-m", "cython", "-3+", PROGRAMS / "cython_module.pyx"])
        return cached("cython_module.so", [*compiler, source])
    package = Path(importlib.util.find_spec(layer).origin).parent
    compiler.append(f"-I{package}/include")
    if layer == "pybind11":
        return cached("pybind_module.so", [*compiler, PROGRAMS / "pybind_module.cpp"])
    library = [f"-I{package}/ext/robin_map/include", package / "src/nb_combined.cpp"]
    return cached("nanobind_module.so", [*compiler, *library, PROGRAMS / "nanobind_module.cpp"])


def nvcc_command(source, flags):
    architecture = ["-arch=native"] if tools.HAS_GPU else []
    return [tools.program("nvcc"), "-shared", "-Xcompiler", "-fPIC", *architecture, *flags, source]


def kernels(flags=("-g", "-G"), source="kernels"):
    return cached(f"lib{source}.so", nvcc_command(PROGRAMS / f"{source}.cu", flags))


@functools.cache
def torch_flags():
    script = (
        "import torch; from torch.utils import cpp_extension as e;"
        "print(*['-isystem' + p for p in e.include_paths()], *['-L' + p for p in e.library_paths()],"
        "f'-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}',"
        "f'-DTORCH_IS={torch.__version__}', sep='\\n')"  # So that another version is another build.
    )
    return tools.output(tools.torch_python(), "-c", script).splitlines()


def torch_op():
    command = [tools.COMPILER, "-std=c++20", "-shared", "-fPIC", *DEBUG, PROGRAMS / "torch_op.cpp", *torch_flags()]
    return cached("libtorch_op.so", [*command, "-lc10", "-ltorch_cpu"])


def example_in(folder, python):
    """Writes the bundled example and debug-builds it, as scripts/demo does. Returns its module's folder."""
    subprocess.run([tools.PYCUDADBG, "new", "pybind11-cuda", folder], check=True, stdout=subprocess.DEVNULL)
    records = tools.output(tools.PYCUDADBG, "build", "--json", "-", "--python", python, folder).splitlines()
    (module,) = [record for record in map(json.loads, records) if record["type"] == "module"]
    return Path(module["file"]).parent


def conditions_in(project, *flags):
    """Builds libconditions.so in the project, as `pycudadbg build -- COMMAND` does."""
    for name in ("conditions.cu", "conditions.cuh"):
        project.add(PROGRAMS / name)
    result = project.build("--", *nvcc_command("conditions.cu", ["-O3", *flags, "-o", "libconditions.so"]))
    assert result.status == 0
