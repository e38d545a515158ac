"""Python frames, read from outside, against what Python itself says."""

import json
import shutil
import subprocess
from pathlib import Path

import builds
import pytest
import tools
from builds import at
from harness import commands, user_frames

SCENARIOS = 14


def python_frames(stop):
    return [
        [frame["function"], frame["file"], frame["line"]] for frame in stop["frames"] if frame["language"] == "python"
    ]


def check_every_kind_of_frame(project):
    project.add(builds.PROGRAMS / "stacks.py")
    if tools.IS_FREE_THREADED:  # That has no stable ABI.
        project.add(builds.sample(python=project.python))
    result = project.run("-b", at("add"), *commands(*["continue"] * SCENARIOS), "stacks.py")
    expected = [json.loads(line) for line in result.stdout.splitlines()]
    assert len(expected) == SCENARIOS
    assert [python_frames(stop) for stop in result.stops] == expected
    assert [stop.get("seams") for stop in result.stops] == [None] * SCENARIOS
    assert (result.status, result.codes) == (0, [])

    through_cpp = [function for _, function in user_frames(result.stops[7])]
    assert through_cpp[3:] == [
        *["recurse_through_cpp", "<lambda>", "(anonymous namespace)::call"] * 50,
        *["recurse_through_cpp", "main", "<module>"],
    ]


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15"])
def test_frames_equal_pythons_own(project, version):
    project.python = tools.python(version)
    check_every_kind_of_frame(project)


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15"])
def test_a_stripped_interpreter_gives_the_same(project, version):
    original = Path(tools.python(version)).resolve()
    project.python = shutil.copy(original, project.root)
    subprocess.run(["strip", project.python], check=True)
    prefix = original.parents[1]
    project.environment |= {"PYTHONHOME": str(prefix), "LD_LIBRARY_PATH": str(prefix / "lib")}
    check_every_kind_of_frame(project)


def test_a_free_threaded_interpreter_gives_the_same(project):
    project.python = tools.python("3.14t")
    project.add(builds.sample(python=project.python))
    check_every_kind_of_frame(project)


@pytest.mark.usefixtures("each_debugger")
def test_each_debugger_gives_the_same(project):
    check_every_kind_of_frame(project)


def test_another_version_gets_native_debugging_and_a_note(project):
    project.python = tools.python("3.9")
    project.add(builds.plain())
    result = project.run(
        "-b", "triple", "-x", "print value", "-c", "import ctypes; ctypes.CDLL('./libplain.so').triple(4)"
    )
    assert user_frames(result.stops[0]) == [("native", "triple")]
    assert result.values == [("value", "4")]
    assert "older than 3.10" in result.finding("python.unsupported-version")


def test_a_thread_that_python_did_not_start_gets_no_python_frames(project):
    (stop,) = project.run("-b", at("add"), "-c", "import sample; sample.in_native_thread()").stops
    assert stop["tid"] != stop["pid"]
    assert python_frames(stop) == []


def test_deep_recursion_is_folded_for_people(project):
    project.write("main.py", "import sample\ndef down(n):\n    down(n - 1) if n else sample.add(1, 2)\ndown(900)")
    result = project.run("-b", at("add"), "main.py")
    assert "... 898 more of the same" in result.stderr
    assert len(result.stderr.splitlines()) < 25
