"""Conditions and expressions on the host that the debugger alone would get wrong."""

import fake_cuda
import pytest
from builds import at, line
from harness import commands, user_place

LOOP = "import sample\nfor i in range(8): sample.add(i, 1)"


@pytest.mark.usefixtures("each_debugger")
@pytest.mark.parametrize("condition", ["calls_on_this_thread % 3 == 2", "left % 3 == 1 && true", "not (left % 3 - 1)"])
def test_a_condition_stops_just_where_it_is_true(project, condition):
    result = project.run(
        "-b", f"{at('add_return')} if {condition}", *commands(*["print left", "continue"] * 3), "-c", LOOP
    )
    assert (len(result.stops), [value for _, value in result.values], result.codes) == (3, ["1", "4", "7"], [])


def test_ignore_counts_only_the_hits_whose_condition_is_true(project):
    script = commands(
        f"break {at('add_return')} if calls_on_this_thread % 2 == 0", "ignore 2 2", "continue", "print left"
    )
    project.write("main.py", LOOP)
    assert project.run("-b", "main.py:1", *script, "main.py").values == [("left", "5")]


@pytest.mark.parametrize("stop", ["main.py:1", "main.py:2"], ids=["before loading", "after loading"])
@pytest.mark.parametrize(("first", "then", "left"), [("if left % 2 == 0", "", "3"), ("", "left % 2 == 0", "6")])
def test_the_count_to_ignore_outlasts_a_change_of_condition(project, stop, first, then, left):
    changes = ["delete 1", f"break {at('add')} {first}", "ignore 2 3", f"condition 2 {then}"]
    project.write("main.py", LOOP)
    assert project.run("-b", stop, *commands(*changes, "continue", "print left"), "main.py").values == [("left", left)]


def test_a_false_condition_does_not_cut_a_call_short(project):
    script = commands(f"break {at('add_return')} if left == 99", "delete 1", "print arithmetic::add(2, 3)")
    assert project.run("-b", at("call_add"), *script, "-c", LOOP).values == [("arithmetic::add(2, 3)", "5")]


def test_a_step_ends_on_a_line_whose_condition_is_false(project):
    script = commands(f"break {at('after_comment')} if calls_on_this_thread < 0", "next", "next")
    result = project.run("-b", at("add"), *script, "-c", LOOP)
    assert [user_place(stop) for stop in result.stops] == [*map(line, ["add", "after_comment", "add_return"])]


def test_the_debuggers_own_commands_find_a_thread_local(project):
    name = "calls_on_this_thread"
    script = commands(
        f"set var {name} = 70", f'printf "is %d\\n", {name}', f"x/gd &{name}", f"watch {name}", "continue"
    )
    result = project.run("-b", f"{at('add')} if left == 1", *script, "-c", LOOP)
    assert "is 70" in result.stderr
    assert ":\t70" in result.stderr
    assert (result.stops[1]["detail"], result.codes) == ("70 became 71", [])


RESERVED = """
    #include <sys/mman.h>
    extern "C" int work() {
        auto* device = static_cast<float*>(mmap(nullptr, 4 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        float numbers[] = {1, 2}, *host = numbers, &third = device[3];
        for (int turn = 0; turn < 3; ++turn)
            host[0] = turn;
        return 0;
    }
"""


@pytest.fixture
def reserved(project):
    """The driver reserves the GPU's addresses on the host in just this way."""
    fake_cuda.install(project)
    project.debugger = "gdb"
    project.compile("reserved.cpp", RESERVED)
    return fake_cuda.script(project, "ctypes.CDLL('./libreserved.so').work()")


def test_gpu_memory_is_never_read_as_zeros(project, reserved):
    refused = ["print device[3] + 1", "print *device", "x/4f device", "output device[0]", "set var device[1] = 2"]
    result = project.run("-b", "reserved.cpp:7", *commands(*refused, "print host[1] + 1", "info locals"), reserved)
    assert ["--debugger cuda-gdb" in finding["remedy"] for finding in result.of("finding")] == [True] * len(refused)
    assert result.values[0] == ("host[1] + 1", "3")
    assert "Cannot access memory" in dict(result.values)["third"]


@pytest.mark.parametrize("condition", ["turn == 2 && device[3] == 8", "third == 8"])
def test_a_condition_that_cannot_read_the_gpu_stops_and_says_so(project, reserved, condition):
    (stop,) = project.run("-b", f"reserved.cpp:6 if {condition}", *commands("delete 1", "continue"), reserved).stops
    assert "could not be tested: Cannot access memory" in stop["detail"]


def test_a_change_that_is_refused_leaves_the_breakpoint_as_it_was(project):
    project.write("main.py", "for i in range(8):\n    pass\n")
    too_long = "i == 3" + " or False" * 12_000
    script = commands(f"condition 1 {too_long}", "info breakpoints", "tbreak main.py:2 if i == 2", *["c", "p i"] * 2)
    result = project.run("-b", "main.py:2 if i % 5 == 0", *script, "main.py")
    assert (result.codes, result.values) == (["breakpoint.invalid"], [("i", "2"), ("i", "5")])
    assert "main.py:2 if i % 5 == 0, hit 1 time" in result.stderr
