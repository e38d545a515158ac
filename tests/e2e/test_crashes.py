"""A fatal signal stops with the whole stack, and is then delivered."""

import signal

import pytest
from builds import line
from harness import user_frames, user_place


@pytest.mark.usefixtures("each_debugger")
@pytest.mark.parametrize(
    ("kind", "mark", "number"),
    [(0, "segfault", signal.SIGSEGV), (1, "abort", signal.SIGABRT), (2, "null_call", signal.SIGSEGV)],
)
def test_the_faulting_line_and_its_python_caller(project, kind, mark, number):
    result = project.run("-x", "print kind", "-c", f"import sample; sample.crash({kind})")
    (stop,) = result.stops
    assert (stop["reason"], stop["signal"], user_place(stop)) == ("signal", number.name, line(mark))
    assert user_frames(stop)[-1] == ("python", "<module>")
    assert (result.values, result.status) == ([("kind", str(kind))], 128 + number)


def test_an_uncaught_exception_shows_where_it_was_thrown(project):
    (stop,) = project.run("-c", "import sample; sample.crash(3)").stops
    assert [function for _, function in user_frames(stop)][:2] == [
        "(anonymous namespace)::fail",
        "(anonymous namespace)::crash",
    ]


def test_a_stack_overflow_still_reaches_python(project):
    result = project.run("-c", "import sample; sample.crash(4)")
    assert len(result.stops[0]["frames"]) > 20_000
    assert user_frames(result.stops[0])[-1] == ("python", "<module>")
    assert len(result.stderr.splitlines()) < 30


def test_faulthandler_neither_hides_a_fault_nor_doubles_it(project):
    result = project.run("-c", "import faulthandler, sample; faulthandler.enable(); sample.crash(0)")
    assert [user_place(stop) for stop in result.stops] == [line("segfault")]
    assert "Fatal Python error" in result.stderr
    assert result.status == 128 + signal.SIGSEGV


def test_a_fault_with_no_code_of_the_users_in_it(project):
    project.write("main.py", "import ctypes\nctypes.string_at(1)")
    result = project.run("main.py")
    assert user_place(result.stops[0]) == ("main.py", 2)
    assert "->    2  ctypes.string_at(1)" in result.stderr
