"""Compiling a kernel's condition needs no GPU. test_gpu_conditions.py runs the result."""

import re
import subprocess

import builds
import pytest
import tools
from builds import at
from harness import commands

LOAD = "import ctypes; ctypes.CDLL('./libconditions.so')\npass"


@pytest.fixture(autouse=True)
def program(project):
    project.debugger = tools.program("cuda-gdb")
    project.write("main.py", LOAD)


def set_at_prompt(project, *lines):
    return project.run("-b", "main.py:2", *commands(*lines, "info breakpoints", "quit"), "main.py")


def refusals(result):
    return [record["cause"] for record in result.of("finding") if record["code"] == "breakpoint.bad-condition"]


def test_good_conditions_are_compiled_and_no_file_of_the_users_changes(project):
    builds.conditions_in(project)
    before = {path: path.read_bytes() for path in project.folder.iterdir()}
    places = [
        f"{at('weigh')} if isnan(x) && i != POISONED_INDEX",
        f"{at('clamped')} if value > limit",
        "count_call if blockIdx.x == 7",
    ]
    result = set_at_prompt(project, *(f"break {place}" for place in places))
    assert (result.stderr.count("Compiling conditions.cu"), refusals(result)) == (3, [])
    assert {path: path.read_bytes() for path in project.folder.iterdir()} == before


def test_one_that_does_not_compile_is_refused_with_the_reason_and_changes_nothing(project):
    builds.conditions_in(project)
    lines = [
        f"break {at('lone_body')} if j",
        f"break {at('lone_else')} if i == 3",
        "condition 3 i ==",
        "condition 3 values.size()",
    ]
    result = set_at_prompt(project, *lines)
    assert [cause.split(": ", 1)[1][:25] for cause in refusals(result)] == [
        'identifier "j" is undefin',
        "expected an expression",
        "expression must have clas",
    ]
    assert re.findall(r"^ +(\d) .* if (.*)$", result.stderr, re.MULTILINE) == [("3", "i == 3")]


@pytest.mark.parametrize(
    ("where", "reason"),
    [
        (f"{at('mid_statement')} if nonsense", "no statement starts"),
        (f"{at('weigh')} if $pc != 0", "it is in the debugger's own syntax"),
    ],
)
def test_what_only_cuda_gdb_can_test_is_not_refused(project, where, reason):
    builds.conditions_in(project)
    result = set_at_prompt(project, f"break {where}")
    assert (refusals(result), f"one thread at a time, as {reason}" in result.stderr) == ([], True)


def test_a_library_that_build_did_not_make_is_left_to_cuda_gdb(project):
    source = builds.PROGRAMS / "conditions.cu"
    subprocess.run([*builds.nvcc_command(source, ("-g", "-G")), "-o", project.folder / "libconditions.so"], check=True)
    result = set_at_prompt(project, f"break {at('weigh')} if nonsense")
    assert ("as its kernel is not from `pycudadbg build`" in result.stderr, refusals(result)) == (True, [])


@pytest.mark.parametrize("name", ["main.cu", "桌面/核 it's.cu"])
def test_a_source_as_people_save_it_with_its_own_flags_and_linked_later(project, name):
    source = project.write(name, "")
    source.write_bytes(
        b"\xef\xbb\xbf// caf\xe9\r\n__global__ void k(int* p) {\r\n"
        b'\tfor (int n = 0; n < LIMIT; ++n)\r\n\t\tp[n] = R"(})"[0];\r\n}\r\n'
    )
    nvcc = tools.program("nvcc")
    assert (
        project.build(
            "--", nvcc, "-c", "-DLIMIT=9", "-Xcompiler", "-fPIC", "-MD", "-MF", "k.d", name, "-o", "k.o"
        ).status
        == 0
    )
    subprocess.run([nvcc, "-shared", "k.o", "-o", "libconditions.so"], cwd=project.folder, check=True)
    result = set_at_prompt(project, f"break {name}:4 if n == LIMIT - 1", f"break {name}:4 if m")
    assert [cause.split(": ", 1)[1] for cause in refusals(result)] == ['identifier "m" is undefined']


def test_a_project_that_was_built_in_a_copy(project):
    tools.require_modules("pybind11", "scikit_build_core")
    subprocess.run([tools.PYCUDADBG, "new", "pybind11-cuda", project.root / "new"], check=True)
    project.folder = project.root / "new"
    project.write("main.py", "import scaling\npass")
    assert project.build().status == 0
    result = set_at_prompt(project, "break scale.cu:9 if value == 775", "break scale.cu:9 if m")
    assert [cause.split(": ", 1)[1] for cause in refusals(result)] == ['identifier "m" is undefined']
