"""Runs the programs of tests/programs/numbers."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import builds
import pytest
import tools
from harness import Background, user_place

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


def outputs_at(project, file, line):
    """The entry of each output that was written at that line, from its checksum on."""
    entries = [json.loads(text) for text in (project.folder / file).read_text().splitlines()]
    sites = {each["id"]: each for each in entries if isinstance(each, dict) and each["type"] == "site"}
    wanted = {id_ for id_, site in sites.items() if (site["operation"], user_place(site)) == ("aten::copy_", line)}
    return [each[7][0][2:] for each in entries if isinstance(each, list) and each[1] in wanted]


def assert_layouts_are_read_right(project):
    """Gives their checksums and sketches."""
    expected = [json.loads(text) for text in record(project, "sums", "layouts.py").stdout.splitlines()]
    found = outputs_at(project, "sums", mark("layouts.py", "checked"))
    assert len(found) > 400
    for (dtype, *exact, norm), output in zip(expected, found, strict=True):
        assert (dtype, output[1:5], output[5]) == (dtype, exact, pytest.approx(norm, rel=1e-9))
    return [(output[0], output[6:]) for output in found]
