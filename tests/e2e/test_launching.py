"""The program runs as it would alone."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import tools
from builds import at
from harness import commands, user_frames

ADDS = "import sample; sample.add(1, 2)"
AWKWARD = ["--help", "-b", "", "a b", "桌面", 'it\'s "quoted"', "two\nlines", "$HOME", "[a,b]", "--"]
TEST_MODULE = """
import unittest, sample
class Case(unittest.TestCase):
    def test_sum(self):
        assert sample.add(1, 2) == 3
"""


def test_arguments_input_and_exit_status_are_the_programs(project):
    project.write("main.py", "import json, sys\nprint(json.dumps([sys.argv, input()]))\nsys.exit(7)")
    result = project.run("main.py", *AWKWARD, stdin=b"typed\n")
    assert json.loads(result.stdout) == [["main.py", *AWKWARD], "typed"]
    assert (result.status, result.stderr) == (7, "")
    assert [result.records[0]["type"], result.records[-1]] == ["start", {"type": "exit", "status": 7}]


def test_the_environment_gains_only_the_documented_variables(project):
    project.environment["LD_PRELOAD"] = "libm.so.6"
    result = project.run("--env", "A=b=c d", "-c", "import json, os; print(json.dumps(dict(os.environ)))")
    changed = dict(json.loads(result.stdout).items() - project.environment.items())
    changed.pop("CUDA_LAUNCH_BLOCKING", None)
    assert changed.keys() == {"A", "LD_PRELOAD", "LD_AUDIT", "PYCUDADBG_SOCKET"}
    assert changed["A"] == "b=c d"
    assert changed["LD_PRELOAD"].startswith("libm.so.6:")


def test_descriptors_and_signal_state_are_as_without_the_debugger(project):
    code = (
        "import os, signal; print(sorted(os.listdir('/proc/self/fd')), signal.pthread_sigmask(0, []),"
        " signal.getsignal(signal.SIGHUP))"
    )
    with Path(os.devnull).open() as extra:
        options = {"pass_fds": [extra.fileno()], "preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)}
        alone = subprocess.run([project.python, "-c", code], stdout=subprocess.PIPE, text=True, check=True, **options)
        assert project.run("-c", code, **options).stdout == alone.stdout


@pytest.mark.parametrize(
    "target",
    [
        ["-m", "pytest", "-q"],
        ["-mpytest"],
        ["-m", "unittest"],
        ["--", "pytest"],
        ["--", "sh", "-c", "exec $0 -m pytest", sys.executable],
    ],
    ids=lambda target: target[-1].replace("/", "_")[-12:],
)
def test_test_runners(project, target):
    project.write("test_it.py", TEST_MODULE)
    result = project.run("-b", at("add"), *target)
    assert user_frames(result.stops[0])[2:] == [("python", "test_sum")]
    assert (result.status, result.codes) == (0, [])


@pytest.mark.parametrize("flags", [["-I"], ["-S", "-E"], ["-X", "dev"]], ids=" ".join)
def test_interpreter_flags(project, flags):
    code = f"import sys; sys.path.append('.'); {ADDS}"
    result = project.run("-b", at("add"), "--", project.python, *flags, "-c", code)
    assert user_frames(result.stops[0])[-1] == ("python", "<module>")
    assert result.status == 0


@pytest.mark.parametrize("how", ["VIRTUAL_ENV", ".venv"])
def test_a_venv_is_found_and_kept(project, how):
    venv = project.folder / ".venv" if how == ".venv" else project.root / "elsewhere"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    if how == "VIRTUAL_ENV":
        project.environment[how] = str(venv)
    project.python = None
    assert project.run("-c", "import sys; print(sys.prefix)").stdout == f"{venv}\n"


def test_the_active_conda_environment_is_used(project):
    prefix = Path(tools.python("3.13")).parents[1]
    project.environment["CONDA_PREFIX"] = str(prefix)
    project.python = None
    result = project.run("-b", at("add"), "-c", f"import sys; print(sys.prefix); {ADDS}")
    assert (result.stdout, len(result.stops)) == (f"{prefix}\n", 1)


def test_a_shim_script_on_the_path_as_pyenv_has(project):
    shim = project.write(
        "shims/python3", f'#!/usr/bin/env bash\nhere=$(dirname "$0")\nexec {sys.executable} "$@"', True
    )
    project.environment["PATH"] = f"{shim.parent}:{os.environ['PATH']}"
    project.python = None
    assert len(project.run("-b", at("add"), "-c", ADDS).stops) == 1


def test_each_python_that_a_script_runs_is_debugged_in_turn(project):
    script = project.write("run.sh", f'#!/bin/sh\nfor i in 1 2; do {sys.executable} -c "{ADDS}"; done\nexit 3', True)
    result = project.run("-b", at("add"), *commands("continue", "continue"), "--", script)
    assert len({stop["pid"] for stop in result.stops}) == 2
    assert result.status == 3


def test_a_program_that_executes_itself_again(project):
    project.write(
        "main.py",
        """
        import os, sample, sys
        sample.add(len(sys.argv), 0)
        if len(sys.argv) == 1:
            os.execv(sys.executable, [sys.executable, "main.py", "again"])
        """,
    )
    result = project.run("-b", at("add"), *commands("print left", "continue", "print left"), "main.py")
    assert (result.values, result.status, result.codes) == ([("left", "1"), ("left", "2")], 0, [])
    assert result.of("message") == []


def test_ranks_that_are_left_alone_run_past_a_breakpoint(project):
    project.write(
        "main.py",
        f"""
        import os, sample, subprocess, sys
        if os.fork() == 0:
            import ssl
            os._exit(sample.add(2, 3))
        print(os.wait()[1] >> 8, subprocess.call([sys.executable, "-c", "{ADDS}"]))
        """,
    )
    result = project.run("--rank", "1", "--env", "RANK=0", "-b", at("add"), "main.py")
    assert (result.stdout, result.stops) == ("5 0\n", [])
    assert "Python process that was not followed" in result.finding("breakpoint.never-hit")


def test_signals_that_the_program_handles_do_not_stop_it(project):
    project.write(
        "main.py",
        """
        import signal
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGALRM, signal.SIGRTMIN + 3):
            signal.signal(number, lambda *_: print("handled"))
            signal.raise_signal(number)
        """,
    )
    result = project.run("main.py")
    assert (result.stdout, result.stops) == ("handled\n" * 5, [])


def test_a_signal_for_the_launcher_goes_to_the_program(project):
    run = project.start("-c", "import signal; print('ready'); signal.pause()")
    run.expect("ready")
    run.process.terminate()
    assert run.finish().status == 128 + signal.SIGTERM


def test_json_on_stdout_moves_the_programs_output_to_stderr(project):
    project.json = Path("-")
    result = project.run("-b", at("add"), "-c", f"print('mine'); {ADDS}")
    assert [json.loads(line)["type"] for line in result.stdout.splitlines()] == ["start", "stop", "exit"]
    assert result.stderr.startswith("mine\n")


def test_the_script_is_found_in_the_programs_folder(project):
    project.write("sub/main.py", "import os; print(os.getcwd())")
    assert project.run("--cwd", "sub", "main.py").stdout == f"{project.folder}/sub\n"
