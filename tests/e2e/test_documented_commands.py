"""Runs each `pycudadbg` line of the manual's shell examples, in a project that has what they name."""

import re
import shutil
import sys
from pathlib import Path

import builds
import fake_cuda
import pytest
import tools
from harness import Background

PAGES = [tools.ROOT / "README.md", *sorted(tools.ROOT.glob("docs/*.md"))]
EXAMPLES = re.findall(r"^```sh\n(.*?)^```", "".join(page.read_text() for page in PAGES), re.MULTILINE | re.DOTALL)
LINES = sorted(
    {line.partition(" #")[0].strip() for line in "".join(EXAMPLES).splitlines() if re.search(r"(^| )pycudadbg ", line)}
)

EXTENSION = """
#include <Python.h>
static PyObject* halve(PyObject*, PyObject* number) {
    const long n = PyLong_AsLong(number);
#line 40
    return PyLong_FromLong(n / 2);
}
static PyMethodDef methods[] = {{"halve", halve, METH_O, nullptr}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "ops", nullptr, -1, methods};
PyMODINIT_FUNC PyInit_ops() { return PyModule_Create(&module); }
"""
# The real ones have tests of their own. Here only our part of the line is on trial.
STAND_INS = {
    "srun": 'exec "$@"',
    "mpirun": 'shift 2; exec "$@"',
    "torchrun": 'shift 2; export RANK=1 WORLD_SIZE=4; [ "$1" = --no-python ] && shift && exec "$@"; exec python "$@"',
    "uv": 'shift; exec python "$@"',
    "cmake": f"exec g++ -O2 -shared -fPIC -I{builds.python_include(sys.executable)} src/ops/ops.cpp -o ops.so",
    "pip": "exec cmake",
    "code": "echo Extension pycudadbg.vsix was successfully installed.",
    "python": f'exec {sys.executable} "$@"',
}


@pytest.fixture
def manual_project(package_project):
    project = package_project
    source = project.write("src/ops/ops.cpp", EXTENSION + "\n" * 40)
    project.write(
        "setup.py",
        "from setuptools import *\n"
        "setup(name='ops', py_modules=[], ext_modules=[Extension('ops', ['src/ops/ops.cpp'])])",
    )
    project.write("train.py", "import dataset, kernels, ops" + "\n" * 13 + "ops.halve(0)\n")
    project.write("kernels.py", "pid, x, mask, isnan = 7000, int, True, callable" + "\n" * 13 + "size = 1\n")
    project.write("dataset.py", "import os" + "\n" * 39 + "size = 1\n")
    project.write("tests/test_ops.py", "import ops\ndef test_it(): ops.halve(0)")
    tools.output(*builds.sample_command(source), "-o", project.folder / "ops.so")
    for name, script in STAND_INS.items():
        project.write(f"bin/{name}", f"#!/bin/sh\n{script}\n", executable=True)
    path = f"{tools.PYCUDADBG.parent}:{project.folder}/bin:{project.environment['PATH']}"
    project.environment |= {"PATH": path, "VIRTUAL_ENV": sys.prefix, "HOME": str(project.root)}
    project.environment["XDG_RUNTIME_DIR"] = str(project.root)
    return project


def with_what_it_names(project, line):
    if " inspect " in line:
        (stop,) = project.catch("-c", "import os; os.abort()").stops
        shutil.copy(f"{stop['evidence']}/host.core", project.folder / "core.4242")
        fake_cuda.gpu_core(project, "gpu.core")
        project.environment["PATH"] += f":{Path(tools.program('cuda-gdb')).parent}"
    elif "4242" in line or " attach" in line:
        program = project.bystander("-c", "import ops, time\nprint()\nwhile ops.halve(2): time.sleep(0.01)")
        program.expect("\n")
        return line.replace("4242", str(program.pid))
    elif "override.so train.py" in line:
        return f"{next(each for each in LINES if 'new cuda-override' in each)} && {line}"
    return line.replace("/shared/", "")


def test_the_manual_has_examples_of_each_command():
    named = {command for line in LINES for command in re.findall(r"pycudadbg (\w+)", line)}
    assert named >= {"run", "attach", "doctor", "stacks", "build", "vscode", "trace", "catch", "inspect", "new"}


@pytest.mark.parametrize("line", LINES)
def test_it_works(manual_project, line):
    project = manual_project
    result = Background(project, ["sh", "-c", with_what_it_names(project, line)]).finish()
    if line == "pycudadbg attach":  # With no terminal, nobody can pick.
        assert (result.status, "time.sleep" in result.stderr + result.stdout) == (2, True)
        return
    assert result.status == 0
    is_for_kernel = re.search(r"-b '?(\w+\.cu|my_kernel)", line)
    assert ("Breakpoint 1" in result.stderr) == (" -b " in line and not is_for_kernel)
