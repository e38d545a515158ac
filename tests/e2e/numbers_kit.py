"""Runs the programs of tests/programs/numbers."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import builds
import tools
from harness import Background

FOLDER = builds.PROGRAMS / "numbers"


def prepare(project, device="cpu"):
    project.python = tools.torch_python()
    shutil.copytree(FOLDER, project.folder, dirs_exist_ok=True)
    cache = str(project.root / "cache")
    project.environment |= {"DEVICE": device, "TRITON_CACHE_DIR": cache, "TORCHINDUCTOR_CACHE_DIR": cache}
    # conda-forge's PyTorch cannot compile without the first.
    project.environment |= {"CONDA_PREFIX": str(Path(project.python).parents[1]), "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    if device == "cuda":
        project.add(builds.kernels(("-O2", "-lineinfo"), "numbers"))


def mark(program, name):
    return builds.marked(FOLDER / program, name)


def by_case(result):
    """For a program that has forked for each: what it printed, and its stop if it had one."""
    stops = {stop["pid"]: stop for stop in result.stops}
    rows = [line.split() for line in result.stdout.splitlines()]
    return {name: (printed, stops.get(int(pid))) for name, pid, printed in rows}


def record(project, file, *arguments):
    command = [tools.PYCUDADBG, "trace", "--python", project.python, "--checksums", file, *arguments]
    result = Background(project, command).finish()
    assert (result.status, "warning" in result.stderr) == (0, False)
    return result


def record_both(project, case):
    """Gives the two files' names."""
    files = [f"{case}-{version}.jsonl" for version in (1, 2)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda version: record(project, files[version - 1], "differences.py", case, version), (1, 2)))
    return files
