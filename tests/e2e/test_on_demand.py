"""The debugger comes only when it is needed, loses nothing by that, and leaves again."""

import shutil
import signal

import builds
import fake_cuda
import pytest
import tools
from builds import at, line
from freedom import count_attaches, script
from harness import commands, user_place

FAULT = "ctypes.CDLL('./libfault.so').fault(7)"


@pytest.fixture
def fault(project):
    project.compile("fault.cpp", 'extern "C" int fault(int local) {\n    return *(volatile int*)0 + local;\n}')


@pytest.mark.usefixtures("each_debugger")
def test_breakpoints_that_are_not_reached_bring_no_debugger(project):
    project.add(builds.kernels())
    main = script(project, "import ctypes; ctypes.CDLL('./libkernels.so')\nif not ctypes:\n    pass\nprint(tracer())")
    result = project.run("-b", "main.py:4", "-b", at("kernel"), "-b", "elsewhere.cpp:3", main)
    assert (result.stdout, count_attaches(project)) == ("0\n", 0)


@pytest.mark.usefixtures("each_debugger")
def test_it_comes_for_a_late_stop_steps_into_cpp_and_leaves(project):
    text = """
        import sample
        for step in range(5000):
            traced = tracer()
            sample.add(step, 1)
        wait_while(tracer); print("free")
    """
    script_lines = commands("print traced", "step", "finish", "continue")
    result = project.run("-b", "main.py:5 if step == 4000", *script_lines, script(project, text))
    assert [stop["frames"][0]["language"] for stop in result.stops] == ["python", "native", "python"]
    assert (result.values, result.stdout, count_attaches(project), result.codes) == ([("traced", "0")], "free\n", 1, [])


def test_it_stays_for_a_cpp_breakpoint_and_leaves_when_that_is_deleted(project):
    text = (
        "import sample; sample.add(1, 2); print(tracer() > 0); sample.add(1, 2); wait_while(tracer); sample.add(1, 2)"
    )
    result = project.run("-b", "add", *commands("continue", "delete", "continue"), script(project, text))
    assert (len(result.stops), result.stdout, result.status, count_attaches(project)) == (2, "True\n", 0, 1)


def test_it_leaves_though_it_is_slow_to_tell_of_a_stop(project):
    project.start_gdb_with("define hook-stop\npython import time; time.sleep(1.5)\nend")  # As on a GPU that is shared.
    main = script(project, "import sample; sample.add(1, 2); wait_while(tracer); print('free')")
    assert project.run("-b", "add", *commands("delete", "continue"), main).stdout == "free\n"


@pytest.mark.usefixtures("each_debugger")
def test_each_hit_is_a_stop_however_often_it_has_left(project):
    main = script(project, "for turn in range(3):\n    wait_while(tracer)\n    pass")
    script_lines = commands(
        "ignore 1 0", "set print elements 7", "continue", "continue", "show print elements", "print turn"
    )
    result = project.run("-b", "main.py:4", *script_lines, main)
    assert (len(result.stops), result.values, count_attaches(project)) == (3, [("turn", "2")], 3)
    assert " is 7" in result.stderr


def test_hits_to_ignore_outlast_it(project):
    text = "pass\nwait_while(tracer); import sample\nfor n in range(9): sample.add(n, 0)"
    result = project.run(
        "-b", "main.py:2", "-b", at("add"), *commands("ignore 2 5", "continue", "print left"), script(project, text)
    )
    assert (result.values, count_attaches(project)) == ([("left", "5")], 2)


def test_it_stays_for_what_only_it_has(project):
    main = script(project, "import sample; sample.add(1, 2)\nfor _ in range(20000): tracer()\npass")
    script_lines = commands("set $kept = 41", "delete 1", "continue", "output $kept + 1")
    result = project.run("-b", at("add"), "-b", "main.py:4", *script_lines, main)
    assert (result.of("message")[-1]["text"].strip(), count_attaches(project)) == ("42", 1)


BEFORE_CRASH = {
    "nothing": ("pass", 139),
    "faulthandler": ("import faulthandler; faulthandler.enable()", 139),
    "a handler that exits": ("libc = ctypes.CDLL(None); libc.signal(11, libc._exit)", 11),
    "blocked signals": ("signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())", 139),
}


@pytest.mark.usefixtures("fault")
@pytest.mark.parametrize(("before", "status"), BEFORE_CRASH.values(), ids=BEFORE_CRASH)
def test_a_crash_is_one_live_stop_at_its_own_line(project, before, status):
    main = script(project, f"import ctypes, signal\n{before}\nprint(tracer()); {FAULT}")
    result = project.run(*commands("print local", "continue"), main)
    (stop,) = result.stops
    assert (stop["frames"][0]["function"], user_place(stop), result.values) == (
        "fault",
        ("fault.cpp", 2),
        [("local", "7")],
    )
    assert (result.stdout, result.status) == ("0\n", status)


def test_the_program_sees_its_own_mask_and_a_blocked_signal_waits(project):
    text = """
        import os, signal, threading
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGBUS])
        thread = threading.Thread(target=lambda: print(*signal.pthread_sigmask(signal.SIG_BLOCK, [])))
        thread.start(); thread.join()
        signal.raise_signal(signal.SIGBUS)
        print(signal.sigwait([signal.SIGBUS]))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGBUS])
        print(*signal.pthread_sigmask(signal.SIG_BLOCK, []))
    """
    result = project.run(script(project, text))
    assert (result.stdout.split("\n"), result.stops) == ([str(int(signal.SIGBUS))] * 2 + ["", ""], [])


def test_a_program_that_stops_itself_is_shown(project):
    result = project.run("-x", "print marker", "-c", "import os; marker = 5; os.kill(os.getpid(), 19); print('on')")
    assert ([stop["reason"] for stop in result.stops], result.values, result.stdout) == (
        ["interrupt"],
        [("marker", "5")],
        "on\n",
    )


def test_a_program_that_has_shut_out_debuggers_runs_on(project):
    gdb = tools.program("gdb")
    project.debugger = project.write("once", f'#!/bin/sh\n[ -e shut ] && exit 1\nexec "{gdb}" "$@"', True)
    main = script(project, "pass\nwait_while(tracer); open('shut', 'w')\nprint('ran on')")
    result = project.run("-b", "main.py:2", "-b", "main.py:4", "-x", "continue", main)
    assert (result.stdout, result.status, set(result.codes)) == (
        "ran on\n",
        0,
        {"debugger.died", "breakpoint.never-hit"},
    )


class TestWithADriver:
    """The tests' driver has no GPU, but cuda-gdb is given it as it would be the real one."""

    @pytest.fixture(autouse=True)
    def driver(self, project):
        fake_cuda.install(project)
        project.debugger = tools.program("cuda-gdb")

    def run(self, project, text, *arguments):
        return project.run(
            *arguments, script(project, "from fake import *\n" + project.write("main.py", text).read_text())
        )

    def takings_of_gpu(self, project):
        return project.log.read_text().count("Attaching to program: /proc")

    def test_a_host_breakpoint_does_not_give_it_the_gpu(self, project):
        text = "import sample; launch(SCALE, 4, 0); sample.add(1, 2); launch(SCALE, 4, 0); "
        text += "print(driver.count_stream_waits())"
        result = self.run(project, text, "-b", at("add"), *commands("bt", "info locals", "continue"))
        assert (len(result.stops), result.stdout, self.takings_of_gpu(project)) == (1, "0\n", 0)

    def test_it_takes_the_gpu_just_before_a_kernel_that_has_a_breakpoint(self, project):
        text = "wait_while(tracer); launch(OTHER, 4, 0); print(tracer()); launch(SCALE, 4, 0); "
        text += f"print('Attaching to program' in open('{project.log}').read()); wait_while(tracer)"
        result = self.run(project, text, "-b", "scale_kernel")
        assert (result.stdout, result.status) == ("0\nTrue\n", 0)

    def test_it_is_started_while_the_program_runs_on_to_that_kernel(self, project):
        builds.conditions_in(project)
        text = f"""
            ctypes.CDLL('./libconditions.so'); launch(OTHER, 4, 0)
            wait_while(lambda: tracer() or 'ready to attach' not in open('{project.log}').read())
            launch(SCALE, 4, 0)
        """
        result = self.run(project, text, "-b", at("weigh"), "-b", "scale_kernel")
        attach = project.log.read_text().split("Attaching to program: /proc")[0].rsplit(" attaches to ", 1)[1]
        assert (result.status, self.takings_of_gpu(project), "=thread-group-added" in attach) == (0, 1, False)

    @pytest.mark.parametrize(("where", "name"), [(at("add"), "up 2"), ("main.py:5", "frame 0")])
    def test_a_stop_outlasts_the_change_of_debugger(self, project, where, name):
        text = "import sample\nfor turn in range(2):\n    print(sample.add(turn, 40))"
        script_lines = commands("cuda thread 1", name, "print turn", "continue", name, "print turn", "continue")
        result = self.run(project, text, "-b", where, *script_lines)
        assert (len(result.stops), result.values, result.stdout) == (2, [("turn", "0"), ("turn", "1")], "40\n41\n")
        assert self.takings_of_gpu(project) >= 1

    @pytest.mark.usefixtures("fault")
    @pytest.mark.parametrize(("crash", "status"), [(FAULT, 139), ("os.abort()", 134)])
    def test_so_does_a_crash(self, project, crash, status):
        result = self.run(project, crash, *commands("cuda thread 1", "bt", "continue"))
        assert (len(result.stops), result.status, self.takings_of_gpu(project)) == (1, status, 1)
        assert user_place(result.of("stack")[0]) == user_place(result.stops[0])

    def test_no_thread_passes_a_breakpoint_while_it_changes(self, project):
        text = """
            import sample, threading
            def work():
                for n in range(150): sample.add(n, 0); threading.Event().wait(0.001)
            threads = [threading.Thread(target=work) for _ in range(2)]
            [thread.start() for thread in threads]; launch(SCALE, 4, 0); [thread.join() for thread in threads]
        """
        result = self.run(project, text, "-b", at("add"), "-b", "scale_kernel", *commands(*["continue"] * 301))
        assert ([user_place(stop) for stop in result.stops], result.status) == ([line("add")] * 300, 0)
        assert self.takings_of_gpu(project) >= 1


@pytest.mark.parametrize("has_other_package", [False, True])
def test_a_large_library_is_read_before_it_is_loaded(project, has_other_package):
    project.python = tools.torch_python()
    if has_other_package:
        project.write("other/setup.py", "from setuptools import *; setup(ext_modules=[Extension('m', ['m.c'])])")
        project.write("other/m.c", "")
    shutil.copy(builds.torch_op(), project.folder)
    main = script(
        project, "import torch\ntorch.ops.load_library('libtorch_op.so'); torch.ops.sample.twice(torch.ones(2))"
    )
    result = project.run("-b", at("operator"), "-x", "print input", main)
    assert (user_place(result.stops[0]), result.values[0][1].endswith("[1, 1]")) == (line("operator"), True)
    assert not [
        entry
        for entry in project.log.read_text().splitlines()
        if "> -interpreter-exec" in entry and "libtorch_op.so " in entry
    ]
