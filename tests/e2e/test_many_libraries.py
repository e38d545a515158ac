"""With more libraries than gdb is given at once, breakpoints and commands do what they do with few."""

import os
import shutil
import signal

import pytest
from harness import PROMPT, child_named, commands, user_place

COUNT = 40
SOURCE = 'extern "C" int triple(int x) {\n    int y = 3 * x;\n    return y;\n}\n'
LOAD = f"import ctypes, os\nlibraries = [ctypes.CDLL(f'./lib{{n}}.so') for n in range({COUNT})]\n"
CALL_ALL = "print(sum(library.triple(n) for n, library in enumerate(libraries)))\n"
SUM = f"{3 * sum(range(COUNT))}\n"


@pytest.fixture(autouse=True)
def copies(project):
    library = project.compile("same.cpp", SOURCE)
    for number in range(COUNT):
        shutil.copy(library, project.folder / f"lib{number}.so")


def libraries_read(project):
    return project.log.read_text().count('"add-symbol-file ')


@pytest.mark.usefixtures("each_debugger")
@pytest.mark.parametrize("where", ["same.cpp:2", "triple"])
def test_every_hit_is_one_stop(project, where):
    result = project.run("-b", where, *commands("p x", "c") * 3 * COUNT, "-c", LOAD + 3 * CALL_ALL)
    assert [int(value) for _, value in result.values] == 3 * list(range(COUNT))
    assert (result.stdout, result.status, result.codes) == (3 * SUM, 0, [])
    assert "remove-symbol-file" in project.log.read_text()


def test_breakpoints_that_are_set_changed_and_deleted_later(project):
    project.write("main.py", f"{LOAD}pass\n{3 * CALL_ALL}")
    script = [
        "b same.cpp:2",
        "c",
        "p x",
        "disable 2",
        "tb main.py:5",
        "c",
        "enable 2",
        "condition 2 x == 7",
        "c",
        "p x",
    ]
    result = project.run("-b", "main.py:3", *commands(*script, "delete", "c"), "main.py")
    assert (result.values, len(result.stops)) == ([("x", "0"), ("x", "7")], 4)
    assert (result.stdout, result.status) == (3 * SUM, 0)


def test_steps_end_where_they_would_with_few(project):
    project.write("main.py", f"{LOAD}libraries[0].triple(1)\nlibraries[1].triple(2)\nlibraries[2].triple(3)\npass\n")
    script = ["step", "c", "finish", "next", "next", "finish", "disable 2", "next", "next"]
    result = project.run("-b", "main.py:3", "-b", "same.cpp:3", *commands(*script), "main.py")
    assert " ".join("{}:{}".format(*user_place(stop)) for stop in result.stops) == (
        "main.py:3 same.cpp:2 same.cpp:3 main.py:3 main.py:4 same.cpp:3 main.py:4 main.py:5 main.py:6"
    )
    assert result.status == 0


def test_an_expression_passes_a_breakpoint(project):
    project.write("main.py", f"{LOAD}pass\n")
    result = project.run("-b", "main.py:3", "-b", "same.cpp:2", "-x", "p libraries[0].triple(5)", "main.py")
    assert result.values == [("libraries[0].triple(5)", "15")]
    assert "Breakpoint 2 was passed" in result.stderr


def test_a_fork_stops_and_survives(project):
    child = "os._exit(libraries[0].triple(2) + libraries[1].triple(1))"
    code = f"{LOAD}if os.fork() == 0: {child}\nprint(os.wait()[1] >> 8)"
    result = project.run("-b", "same.cpp:2", *commands("p x", "c", "p x", "c"), "-c", code)
    assert (result.values, result.stdout) == ([("x", "2"), ("x", "1")], "9\n")


def test_a_lost_debugger_leaves_no_trap_behind(project):
    project.write("main.py", f"{LOAD}print('loaded')\ninput()\n{CALL_ALL}")
    terminal = project.on_terminal("-b", "same.cpp:2", "main.py")
    terminal.expect("loaded")
    os.kill(child_named(terminal.pid, "gdb"), signal.SIGKILL)
    terminal.expect("another is started")
    terminal.type("\n")
    terminal.expect(f"Breakpoint 1(?s:.*?){PROMPT}")
    terminal.type("delete\n")
    terminal.enter("continue")
    terminal.expect(SUM.strip())


@pytest.fixture
def caller(project):
    """It stops at line 2, and then calls into the first library through a pointer."""
    source = 'extern "C" int call(int (*f)(int)) {\n    int sum = 0;\n    sum += f(1);\n    return sum;\n}\n'
    project.compile("caller.cpp", source)
    project.write("main.py", f"{LOAD}print(ctypes.CDLL('./libcaller.so').call(libraries[0].triple))\n")
    return lambda *script: project.run("-b", "caller.cpp:2", "-b", "same.cpp:2", *commands(*script), "main.py")


@pytest.mark.parametrize(
    ("script", "functions"),
    [
        (["stepi 40"], ["triple"]),
        (["disable 2", "next", "nexti 4"], ["call", "call"]),
        (["disable 2", "break caller.cpp:3 if f(0) == 99", "c"], []),
        (["disable 2", "set can-use-hw-watchpoints 0", "next", "watch sum", "c"], ["call", "call"]),
    ],
)
def test_the_debugger_may_run_the_program_by_itself(caller, script, functions):
    result = caller(*script)
    assert [stop["frames"][0]["function"] for stop in result.stops[1:]] == functions
    assert (result.stdout, result.status) == ("3\n", 0)


def test_a_call_passes_a_deleted_breakpoint(caller):
    assert caller("delete 2", "p f(5)").values == [("f(5)", "15")]


def test_hits_are_ignored(project):
    project.write("main.py", f"{LOAD}pass\n{CALL_ALL}")
    result = project.run("-b", "same.cpp:2", "-b", "main.py:3", *commands("ignore 1 5", "c", "p x"), "main.py")
    assert result.values == [("x", "5")]


def test_a_command_reads_only_the_libraries_that_it_may_be_about(project):
    project.compile("other.cpp", 'extern "C" int rare() { return 41; }\n')
    project.write("main.py", f"{LOAD}ctypes.CDLL('./libother.so')\npass\n")
    result = project.run("-b", "main.py:4", "-x", "info line rare", "main.py")
    assert 'other.cpp" starts at address' in result.stderr
    assert libraries_read(project) < COUNT // 2


def test_a_search_reads_them_all(project):
    project.write("main.py", f"{LOAD}pass\n")
    project.run("-b", "main.py:3", "-x", "info functions ^tr.ple", "main.py")
    assert libraries_read(project) > COUNT
