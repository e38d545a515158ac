"""Python inside a C++ program."""

import builds
import pytest
import tools
from builds import at, line
from harness import Bystander, commands, user_frames, user_place

MODULE = """
import sample
def work(count):
    total = sample.add(count, 1)
    return total
"""
IMPORT = "import sys; sys.path.insert(0, '.'); import mine, sample; "


@pytest.fixture(params=["linked", "dlopen", "static"])
def embedder(request, project):
    """It has the system's Python, which comes as both kinds of library."""
    ask = "import sysconfig; print(*sysconfig.get_config_vars('LIBPL', 'LDVERSION', 'INSTSONAME', 'LOCALMODLIBS'))"
    folder, version, shared, *libraries = tools.output("/usr/bin/python3", "-c", ask).split()
    flags = {
        "linked": [f"-lpython{version}"],
        "dlopen": [f'-DLIBRARY="{shared}"'],
        "static": ["-no-pie", "-rdynamic", f"{folder}/libpython{version}.a", *(x for x in libraries if x[0] == "-")],
    }[request.param]
    project.write("mine.py", MODULE)
    project.python = None
    source = project.add(builds.PROGRAMS / "embedder.cpp")
    tools.output(tools.COMPILER, "-std=c++20", *builds.DEBUG, source, *flags, "-o", project.folder / "embedder")
    return project.folder / "embedder"


def test_breakpoints_steps_and_one_stack(project, embedder):
    script = commands("print count * 2", "step", "continue", "print count")
    result = project.run("-b", "mine.py:3", *script, "--", embedder, IMPORT + "mine.work(20)", IMPORT + "mine.work(5)")
    assert [user_place(stop) for stop in result.stops] == [("mine.py", 3), ("sample.cpp", 36), ("mine.py", 3)]
    assert user_frames(result.stops[0]) == [("python", "work"), ("python", "<module>"), ("native", "main")]
    assert (result.values, result.codes, result.status) == ([("count * 2", "40"), ("count", "5")], [], 0)


def test_a_breakpoint_in_the_program_itself(project, embedder):
    result = project.run(
        "-b", at("embedded"), "-b", at("add"), "-x", "continue", "--", embedder, IMPORT + "mine.work(1)"
    )
    assert ([user_place(stop) for stop in result.stops], result.codes) == ([line("embedded"), line("add")], [])


def test_a_crash_is_caught(project, embedder):
    result = project.tool("catch", "--", embedder, IMPORT + "sample.crash(0)")
    assert user_frames(result.stops[0])[1:] == [("python", "<module>"), ("native", "main")]
    assert user_place(result.stops[0]) == line("segfault")


def test_attaching(project, embedder):
    program = Bystander(project, [embedder, IMPORT + "print('ready')\nwhile True: mine.work(3)"])
    program.expect("ready")
    result = project.attach("-b", "mine.py:4", "-x", "print total * 2", program.pid)
    assert (result.values, result.codes) == ([("total * 2", "8")], [])
