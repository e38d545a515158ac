"""Breakpoints in Python, `breakpoint()`, uncaught exceptions, and a program that sees none of it."""

import json
import subprocess

import pytest
import tools
from builds import at, line
from harness import commands, place, user_frames, user_place

SHAPES = """
import functools, json

class Model:
    @staticmethod
    def forward(steps):
        '''A docstring.'''
        # A comment.
        for step in range(steps):
            total = step
        return total

@functools.cache
def forward(): return 1

def counted():
    yield 1
    yield 2

print(Model.forward(3), forward(), list(counted()), json.dumps([1]))
"""


def lines_of(result):
    return [place(stop["frames"][0]) for stop in result.stops]


def test_lines_functions_and_conditions(project, each_python):
    project.write("main.py", SHAPES)
    places = ["main.py:7", "main.py:9 if step == 1", "Model.forward", "counted", "json.dumps", "main.py:forward"]
    options = [word for each in places for word in ("-b", each)]
    result = project.run(*options, *commands("delete 1", *["continue"] * 5), "main.py")
    assert [(stop["breakpoint"], stop["frames"][0]["function"]) for stop in result.stops] == [
        (1, "forward"),
        (2, "forward"),
        (6, "forward"),
        (4, "counted"),
        (5, "dumps"),
    ]
    assert [line for _, line in lines_of(result)[:4]] == [8, 9, 13, 16]
    assert "moved to line 8" in result.finding("breakpoint.moved")
    assert (result.codes, result.stdout) == (["breakpoint.moved"], "2 1 [1, 2] [1]\n")


def test_a_short_name_is_only_for_the_users_code(project):
    project.write("main.py", SHAPES)
    result = project.run("-b", "iterencode", "-b", "json/__init__.py:dumps", "main.py")
    assert ([stop["breakpoint"] for stop in result.stops], result.codes) == ([2], ["breakpoint.never-hit"])
    assert user_frames(result.stops[0]) == [("python", "dumps"), ("python", "<module>")]


def test_a_file_of_the_users_hides_its_namesakes_in_other_packages(project):
    project.write("main.py", "import unittest, json.tool\n\n\nprint()")
    result = project.run("-b", "main.py:4", "-b", "tool.py:1", "-x", "continue", "main.py")
    assert [stop["frames"][0]["file"].split("/")[-2:] for stop in result.stops] == [
        ["json", "tool.py"],
        ["project", "main.py"],
    ]


def test_counts_of_hits_log_points_and_raised_exceptions(project, each_python):
    project.write(
        "main.py",
        """
        import json, sample
        for number in range(6):
            sample.add(number, 1)
        try:
            json.loads("")
        except ValueError:
            print("caught")
        """,
    )
    script = ["hits 1 % 3", "log 2 sum {sum}, {nothing}", "hits 2 <= 2", "next", "continue", "print number"]
    result = project.run(
        "-b", "main.py:3", "-b", at("add_return"), *commands(*script, "delete", "catch raise", "continue"), "main.py"
    )
    assert [(stop["reason"], user_place(stop)[1]) for stop in result.stops] == [
        ("breakpoint", 3),
        ("step", 2),
        ("breakpoint", 3),
        ("exception", 5),
    ]
    logged = [record["text"].partition(" in ")[0] for record in result.of("message")]
    assert logged == ['sum 1, <No symbol "nothing"', 'sum 2, <No symbol "nothing"']
    assert (result.values, result.stops[3]["detail"][:15], result.stdout) == (
        [("number", "2")],
        "JSONDecodeError",
        "caught\n",
    )


def test_ignoring_disabling_and_a_condition_that_raises(project):
    project.write("main.py", "for number in range(9):\n    square = number**2\n")
    script = ["ignore 1 2", "continue", "print number", "condition 1 1 / (number - 5) > 9", "continue", "print number"]
    result = project.run("-b", "main.py:2", *commands(*script, "disable 1", "continue"), "main.py")
    assert (result.values, len(result.stops)) == ([("number", "3"), ("number", "5")], 3)
    assert result.stops[2]["detail"] == "its condition raised ZeroDivisionError: division by zero"


@pytest.mark.parametrize(
    ("where", "words"),
    [("mian.py:1", "did you mean main.py?"), ("main.py:99", "only 2 lines"), ("main.py:2", "that line never ran")],
)
def test_one_that_is_never_hit_is_explained(project, where, words):
    project.write("main.py", "if not __name__:\n    print()\n")
    assert words in project.run("-b", where, "main.py").finding("breakpoint.never-hit")


# The interpreter looks for signals and pending calls after a call, but not after an attribute or an operator.
WAYS_INTO_CPP = """
import sample, threading
def callback(number):
    return number
class Odd:
    value = property(sample.call); __call__ = staticmethod(abs)
odd, waiting, done = Odd(), threading.Event(), threading.Event()
def wait():
    waiting.set(); done.wait()
    return 0
thread = threading.Thread(target=wait); thread.start(); waiting.wait()
def main():
    result = {call}
    result = 1
    done.set(); thread.join()
main()
"""


@pytest.mark.parametrize(
    ("stop", "call", "added"),
    [
        (at("add"), "sample.add(1, 2)", 13),
        (at("call_back"), "odd.value", 13),
        (at("call_back"), "sample.call(callback)", 3),
        (at("add"), "sample.add(1, 2)", 9),
    ],
    ids=["after a call", "after an attribute", "in a callback", "in another thread"],
)
def test_one_set_in_cpp_holds_from_the_very_next_line(project, each_python, stop, call, added):
    project.write("main.py", WAYS_INTO_CPP.format(call=call))
    result = project.run("-b", stop, *commands(f"break main.py:{added}", "continue"), "main.py")
    assert (lines_of(result)[1:], result.codes, result.status) == ([("main.py", added)], [], 0)


def test_one_deleted_in_cpp_is_not_hit(project, each_python):
    project.write("main.py", "import sample\nfor _ in range(2):\n    sample.add(1, 2)\n")
    result = project.run("-b", "main.py:3", "-b", at("add"), *commands("continue", "delete", "continue"), "main.py")
    assert lines_of(result) == [("main.py", 3), line("add")]


def test_a_fork_and_a_thread_that_starts_later(project, each_python):
    project.write(
        "main.py",
        """
        import _thread, os
        def work(lock):
            lock and lock.release()
        if os.fork() == 0:
            os._exit(work(None) or 7)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
        lock = _thread.allocate_lock(); lock.acquire()
        _thread.start_new_thread(work, (lock,)); lock.acquire()
        """,
    )
    result = project.run("-b", "main.py:3", "-x", "continue", "main.py")
    fork, thread = result.stops
    assert (fork["process"], thread["process"], thread["tid"] != thread["pid"], result.stdout) == (2, 1, True, "7\n")


def test_a_program_that_has_run_out_of_descriptors_still_stops(project):
    project.write(
        "main.py",
        """
        import os, resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 64))
        while True:
            os.dup(0)
        """,
    )
    result = project.run("-x", "print resource.getrlimit(resource.RLIMIT_NOFILE)", "main.py")
    assert (lines_of(result), result.values[0][1]) == ([("main.py", 4)], "(32, 64)")


def test_a_call_of_breakpoint(project, each_python):
    project.write("main.py", "for number in range(3):\n    breakpoint()\nprint('end')")
    result = project.run(*commands("print number", "continue", "print number", "next"), "main.py")
    assert lines_of(result) == [("main.py", 2), ("main.py", 2), ("main.py", 1)]
    assert (result.values, result.stdout) == ([("number", "0"), ("number", "1")], "end\n")
    assert project.run("--env", "PYTHONBREAKPOINT=0", "main.py").stops == []


FAILS = """
import sys, threading
def divide(top, bottom):
    return top / bottom
def main():
    try:
        divide(1, 0)
    except ZeroDivisionError:
        divide(2, 0)
main() if len(sys.argv) == 1 else threading.Thread(target=main).start()
"""


@pytest.mark.parametrize("arguments", [[], ["in a thread"]])
def test_an_uncaught_exception_stops_where_it_was_raised(project, each_python, arguments):
    script = project.write("main.py", FAILS)
    alone = subprocess.run([project.python, script, *arguments], capture_output=True, text=True)
    result = project.run(*commands("print top * 10", "up", "info locals", "next"), script, *arguments)
    (stop,) = result.stops
    assert (stop["reason"], stop["detail"]) == ("exception", "ZeroDivisionError: division by zero")
    assert [place(frame) for frame in stop["frames"][:2]] == [("main.py", 3), ("main.py", 8)]
    assert (result.values, result.codes) == ([("top * 10", "20")], ["command.failed"])
    assert (result.status, result.stderr.endswith(alone.stderr)) == (alone.returncode, True)


@pytest.mark.parametrize("target", [["main.py"], ["-m", "main"], ["--", "PYTHON", "-I", "-S", "main.py"]])
def test_with_no_breakpoint_it_stops_at_the_first_line(project, target):
    project.write("main.py", "# A comment.\nfirst = 1\nprint('ran')")
    terminal = project.on_terminal(*[project.python if word == "PYTHON" else word for word in target])
    terminal.expect(r"-> +2 +first = 1")
    terminal.enter("next")
    terminal.enter("print first + 1")
    terminal.expect("first \\+ 1 = 2")
    terminal.enter("continue")
    assert (terminal.status(), project.records()[1]["reason"]) == (0, "entry")


SELF_PORTRAIT = """
import sys
def look():
    frame = sys._getframe()
    return [frame.f_back.f_code.co_name, frame.f_back.f_back, frame.f_trace, sorted(globals()), sorted(locals())]
print(look(), sys.argv, sys.path, sys.gettrace(), sys.getprofile(), sorted(sys.modules), sys.flags)
"""


@pytest.mark.parametrize("flags", [[], ["-I"], ["-S", "-X", "dev"]])
def test_the_program_sees_no_change(project, each_python, flags):
    command = [project.python, *flags, project.write("main.py", SELF_PORTRAIT), "a b"]
    alone = subprocess.run(command, capture_output=True, text=True, env=project.environment)
    result = project.run("-b", "look", *commands("step", "info locals", "print 1 + 1", "finish"), "--", *command)
    assert (len(result.stops), result.stdout, result.codes) == (3, alone.stdout, [])


LIFETIMES = """
class Noisy:
    def __del__(self):
        log.write("freed ")
def work(count):
    noisy = Noisy()
    count += 1
    del noisy
    log.write("deleted ")
    yield
log = open("log", "w")
left_waiting = work(0)
next(left_waiting)
"""


def test_objects_end_when_they_would_have(project, each_python):
    project.write("main.py", LIFETIMES)
    script = commands("print count", "info locals", "print del count", "next 3", "next")
    result = project.run("-b", "main.py:6", "-b", "main.py:7 if count < 0", *script, "main.py")
    assert ((project.folder / "log").read_text(), result.codes[0]) == ("freed deleted ", "python.raised")


def test_what_a_signal_handler_raises_reaches_the_program_and_only_it(project, each_python):
    project.write(
        "main.py",
        """
        import os, signal
        def fail(*_): raise TimeoutError
        signal.signal(signal.SIGUSR1, fail); open("pid", "w").write(str(os.getpid()))
        for turn in (1, 2):
            try:
                abs(turn)
            except TimeoutError:
                print("timed out", turn)
        """,
    )
    where = "main.py:6 if turn == 1 or signal.raise_signal(signal.SIGUSR1)"
    result = project.run("-b", where, *commands("shell kill -USR1 $(cat pid)", "print turn", "continue"), "main.py")
    assert (len(result.stops), result.values, result.stdout) == (1, [("turn", "1")], "timed out 1\ntimed out 2\n")


def test_a_stop_at_the_recursion_limit(project, each_python):
    script = project.write(
        "main.py",
        """
        import sys
        def dive(depth):
            try:
                return dive(depth + 1)
            except RecursionError:
                return depth
        print(dive(0), sys.getrecursionlimit())
        """,
    )
    result = project.run("-b", "main.py:6", *commands("print depth", "next"), script)
    assert result.stdout == tools.output(project.python, script) + "\n"
    assert (result.values, result.codes) == ([("depth", result.stdout.split()[0])], [])


def test_a_function_that_starts_with_a_loop_stops_once_a_call(project, each_python):
    project.write("main.py", "def drain(count):\n    while count:\n        count -= 1\ndrain(3); drain(2)")
    result = project.run("-b", "drain", *commands(*["print count", "continue"] * 2), "main.py")
    assert ([value for _, value in result.values], len(result.stops)) == (["3", "2"], 2)


def test_the_programs_own_tracer_gets_every_event(project, each_python):
    script = project.write(
        "main.py",
        """
        import sys
        def trace(frame, event, argument):
            print(event, frame.f_lineno)
            return trace
        def work():
            one = 1
            return one
        sys.settrace(trace); work(); sys.settrace(None)
        """,
    )
    result = project.run("-b", "main.py:6", *commands("next", "finish"), script)
    assert [line for _, line in lines_of(result)] == [6, 7, 8]
    assert result.stdout == tools.output(project.python, script) + "\n"


def test_beside_pytest_and_coverage(project):
    tools.require_modules("coverage")
    project.write(
        "test_it.py", "def test_it():\n    value = 2\n    if value == 3:\n        value = 4\n    assert value\n"
    )
    script = commands("next", "print value", "next")
    result = project.run("-b", "test_it.py:2", *script, "-m", "coverage", "run", "-m", "pytest", "-q")
    assert ([line for _, line in lines_of(result)], result.values) == ([2, 3, 5], [("value", "2")])
    report = tools.output("env", "-C", project.folder, project.python, "-m", "coverage", "json", "-q", "-o", "-")
    covered = json.loads(report)["files"]
    assert (list(covered), covered["test_it.py"]["missing_lines"], result.status) == (["test_it.py"], [4], 0)


def test_beside_torch_compile(project):
    project.python = tools.torch_python()
    project.write(
        "main.py",
        """
        import torch
        graphs = []
        @torch.compiler.disable
        def eager(x):
            return x + 1
        @torch.compile(backend=lambda graph, inputs: graphs.append(graph) or graph)
        def model(x):
            y = x.sin()
            torch._dynamo.graph_break()
            return eager(y).cos()
        whole = torch.compile(lambda x: x * 2, backend="eager", fullgraph=True)
        result = model(whole(torch.zeros(2)))
        print(result, len(graphs))
        """,
    )
    script = commands("step", "print (lambda t: t + 2)(torch.ones(1))", "delete 1", "continue", "print x")
    result = project.run("-b", "main.py:12", "-b", "main.py:5 if x.sum() == 0", *script, "main.py")
    assert [value for _, value in result.values] == ["tensor([3.])", "tensor([0., 0.])"]
    assert (result.stdout, result.codes) == ("tensor([0.5403, 0.5403]) 2\n", [])


def test_an_older_python_says_that_it_cannot(project):
    project.python = tools.python("3.9")
    result = project.run("-b", "main.py:1", project.write("main.py", "print('ran')"))
    assert "CPython 3.10 to 3.15" in result.finding("breakpoint.never-hit")
    assert (result.stdout, [user_place(stop) for stop in result.stops]) == ("ran\n", [])
