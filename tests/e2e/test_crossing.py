"""Steps from Python into C++ and back, through each binding layer, with busy threads beside them."""

import functools
import os

import builds
import pytest
import tools
from builds import at, line
from dap_client import Editor, where
from harness import commands, user_frames, user_place

# Other threads call the same compiled function and the same callback all the while.
PROGRAM = """
import threading
{imports}
def callback(number):
    return number * 2
def main():
    result = {call}
    return result
def spin():
    while not is_done:
        {call}
is_done = False
threads = [threading.Thread(target=spin) for _ in range(2)]
for thread in threads: thread.start()
print(main())
is_done = True
"""
CALLBACK, CALL, AFTER = ("main.py", 4), ("main.py", 6), ("main.py", 7)


def step_through(project, imports, call, *script):
    project.write("main.py", PROGRAM.format(imports=imports, call=call))
    result = project.run("-b", "main.py:6", *commands(*script), "main.py")
    assert (result.status, result.codes) == (0, [])
    assert all(stop["frames"][0]["user"] and stop["tid"] == stop["pid"] for stop in result.stops)
    return result, [user_place(stop) for stop in result.stops[1:]]


def test_the_c_api_on_each_python(project, each_python):
    script = ["step", "step", "print number", "finish", "finish", "print callback(4)", "next"]
    result, places = step_through(project, "import sample", "sample.call(callback)", *script)
    assert places == [line("call_back"), CALLBACK, line("call_back"), CALL, AFTER]
    assert (result.values, result.stdout) == ([("number", "42"), ("callback(4)", "8")], "84\n")
    assert (result.stops[3]["detail"], result.stops[4]["detail"]) == ("returned 84", "returned 84")


def test_a_step_enters_a_callback_that_gives_way_to_another_thread_as_it_starts(project, each_python):
    project.write(
        "main.py",
        """
        import sample, sys, threading
        def callback(number):
            return number
        def spin():
            while True: pass
        sys.setswitchinterval(1e-6)
        threading.Thread(target=spin, daemon=True).start()
        for _ in range(20): sample.call(callback)
        """,
    )
    result = project.run("-b", at("call_back"), *commands(*["step", "continue"] * 20), "main.py")
    assert [user_place(stop) for stop in result.stops] == [line("call_back"), ("main.py", 3)] * 20


@pytest.mark.parametrize("layer", ["pybind11", "nanobind"])
def test_into_a_binding_and_its_callback_and_off_their_ends(project, each_debugger, layer):
    module = project.add(builds.binding(layer)).stem
    script = ["step", "step", "step", "next", "next", "next", "next"]
    result, places = step_through(project, f"import {module}", f"{module}.apply(callback, 3)", *script)
    enter, after = line(f"{layer}_enter"), line(f"{layer}_next")
    assert places == [enter, CALLBACK, enter, after, (after[0], after[1] + 1), CALL, AFTER]
    assert result.stdout == "7\n"


def test_a_step_that_another_thread_cuts_short_before_it_has_moved_still_moves(project):
    project.add(builds.plain())
    project.write(
        "main.py",
        """
        import ctypes, os, sample, threading
        def spin():
            while True: sample.add(1, 2)
        threading.Thread(target=spin, daemon=True).start()
        os.nice(19)  # This thread alone, so that the other gets to its trap first.
        for _ in range(30): ctypes.CDLL("./libplain.so").triple(1)
        """,
    )
    one_core = functools.partial(os.sched_setaffinity, 0, [min(os.sched_getaffinity(0))])
    result = project.run(
        "-b", at("triple_entry"), *commands(*["step", "continue"] * 30), "main.py", preexec_fn=one_core
    )
    assert [user_place(stop) for stop in result.stops] == [line("triple_entry"), line("triple")] * 30


def test_a_step_stops_in_a_function_that_other_threads_enter_at_the_same_moment(project):
    project.add(builds.plain())
    project.write(
        "main.py",
        """
        import ctypes, threading
        triple, together = ctypes.CDLL("./libplain.so").triple, threading.Barrier(4)
        def follow():
            while True: together.wait(), triple(1)
        for _ in range(3): threading.Thread(target=follow, daemon=True).start()
        for _ in range(60):
            together.wait(), triple(1)
        """,
    )
    result = project.run("-b", "main.py:7", *commands(*["step", "continue"] * 60), "main.py")
    assert [user_place(stop) for stop in result.stops] == [("main.py", 7), line("triple_entry")] * 60


CALLS = """
    extern "C" void noisy() {}
    extern "C" void inner() {}
    extern "C" void outer() {
        inner();
    }
    extern "C" void recurse(int depth) {
        if (depth) recurse(depth - 1);
    }
"""


@pytest.mark.usefixtures("each_debugger")
@pytest.mark.parametrize(
    ("start", "condition", "end"),
    [
        (("main.py", 6), "", ("calls.cpp", 2)),
        (("calls.cpp", 4), "", ("calls.cpp", 2)),
        (("calls.cpp", 4), "0", ("calls.cpp", 5)),
        (("calls.cpp", 7), "0", ("calls.cpp", 7)),
    ],
    ids=["python", "cpp", "unmet", "recursion"],
)
def test_next_over_a_breakpoint_while_another_thread_passes_a_log_point(project, start, condition, end):
    project.compile("calls.cpp", CALLS)
    code = """
        import ctypes, threading
        calls = ctypes.CDLL("./libcalls.so")
        def spin():
            while True: calls.noisy()
        threading.Thread(target=spin, daemon=True).start()
        while True: calls.outer(), calls.recurse(1)
    """
    project.write("main.py", code)
    log_point = {"line": 1, "logMessage": "passed"}
    breakpoints = {"main.py": [], "calls.cpp": [log_point, {"line": 2, "condition": condition}]}
    breakpoints[start[0]].append(start[1])
    editor = Editor(project)
    editor.launch(breakpoints)
    assert where(editor.wait_for_stop()[0]) == start
    assert [where(editor.go(move)[0]) for move in ["next", "continue"] * 20] == [end, start] * 20


@pytest.mark.usefixtures("each_debugger")
def test_a_thread_that_was_looked_at_keeps_the_hit_that_came_with_anothers(project):
    project.compile("calls.cpp", CALLS)
    code = """
        import ctypes, threading
        inner, together = ctypes.CDLL("./libcalls.so").inner, threading.Barrier(4)
        def work():
            for _ in range(20): together.wait(), inner()
        for _ in range(3): threading.Thread(target=work).start()
        work()
    """
    result = project.run("-b", "calls.cpp:2", *commands(*["thread 1", "continue"] * 80), project.write("main.py", code))
    assert len(result.stops) == 80


def test_a_step_goes_past_the_stack_protector(project):
    project.add(builds.sample((*builds.DEBUG, "-fstack-protector-all")))
    assert step_through(project, "import sample", "sample.call(callback)", "step")[1] == [line("call_back")]


def test_cython(project):
    project.add(builds.binding("cython"))
    result, places = step_through(project, "import cython_module", "cython_module.apply(callback, 3)", "step", "finish")
    assert user_frames(result.stops[1]) == [
        ("native", "__pyx_pf_13cython_module_apply"),
        ("python", "main"),
        ("python", "<module>"),
    ]
    assert places[1] == CALL


def test_ctypes_which_lets_go_of_the_gil(project, each_python):
    project.add(builds.plain())
    imports = "import ctypes; library = ctypes.CDLL('./libplain.so')"
    _, places = step_through(project, imports, "library.triple(2)", "step", "finish", "step")
    assert places == [line("triple_entry"), CALL, AFTER]


def test_pytorchs_dispatcher(project):
    project.python = tools.torch_python()
    project.add(builds.torch_op())
    imports = "import torch; torch.ops.load_library('libtorch_op.so'); x = torch.ones(2)"
    script = ["step", "step", "finish", "finish", "next"]
    result, places = step_through(project, imports, "torch.ops.sample.twice(x)", *script)
    assert places == [line("operator"), line("forward"), line("operator_end"), CALL, AFTER]
    assert result.stops[4]["detail"] == "returned tensor(shape=[2], dtype=float32, device=cpu) [2, 2]"


def test_a_lambda_on_one_line(project):
    project.add(builds.binding("pybind11"))
    result, places = step_through(
        project, "import pybind_module", "pybind_module.negate(5)", "step", "print number", "next"
    )
    assert (places, result.values) == ([line("pybind11_lambda"), CALL], [("number", "5")])


def test_next_goes_over_compiled_code_and_callbacks(project):
    _, places = step_through(project, "import sample", "sample.call(callback)", "next")
    assert places == [AFTER]


def test_a_library_that_the_line_itself_loads(project):
    project.add(builds.plain())
    project.write("main.py", "import ctypes\nctypes.CDLL('./libplain.so').triple(2)")
    result = project.run("-b", "main.py:2", *commands("step", "finish", "step"), "main.py")
    assert [user_place(stop) for stop in result.stops[1:]] == [
        line("constructor"),
        ("main.py", 2),
        line("triple_entry"),
    ]


def test_an_exception_leads_to_its_handler_in_either_language(project):
    project.add(builds.binding("pybind11"))
    project.write(
        "main.py",
        """
        import pybind_module
        def fail(number):
            raise KeyError
        pybind_module.survive(fail)
        try:
            pybind_module.apply(fail, 1)
        except KeyError:
            print("caught")
        """,
    )
    result = project.run("-b", "main.py:3", *commands("next", "next", "continue", "next"), "main.py")
    places = [user_place(stop) for stop in result.stops]
    assert places[2:] == [line("pybind11_caught"), ("main.py", 3), ("main.py", 7)]
    assert result.stdout == "caught\n"


def test_a_fork_during_a_step_has_no_traps(project):
    project.write(
        "main.py",
        """
        import multiprocessing, sample
        worker = multiprocessing.get_context("fork").Process(target=sample.add, args=(1, 2))
        worker.start()
        worker.join()
        print(worker.exitcode)
        """,
    )
    result = project.run("-b", "main.py:3", *commands("step", "step"), "main.py")
    assert ([user_place(stop)[1] for stop in result.stops], result.stdout) == ([3, 4, 5], "0\n")


def test_a_breakpoint_where_a_step_would_enter_still_works_afterwards(project):
    project.write(
        "main.py", "import sample\nfor left in (1, 2, 3):\n    print(sample.call(lambda _: sample.add(left, 0)))"
    )
    script = commands("break call if $_thread == 99", "delete 1", "step", "condition 2", "continue", "continue")
    result = project.run("-b", "main.py:3", *script, "main.py")
    assert [user_place(stop) for stop in result.stops[1:]] == [line("call_back")] * 3
    assert result.stdout == "1\n2\n3\n"
