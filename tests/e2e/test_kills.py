"""SIGKILL for the launcher, a debugger or the program, at a seeded moment.

The moment is a count of lines in the exchange with the debugger, so it can fall inside any request.
"""

import contextlib
import os
import random
import select
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
import tools
from builds import at
from harness import DEADLINE, commands, process_handle
from jobs import processes_with

KILLS = int(os.environ.get("PYCUDADBG_TEST_KILLS", "36"))
PROGRAM = """
import os, sample, signal, subprocess, sys

def work():
    for turn in range(10):
        sample.add(turn, 0)

if sys.argv[1:] == ["apart"]:
    sys.exit(work())
work()
subprocess.Popen([sys.executable, "main.py", "apart"], start_new_session=True)
is_parent = os.fork() and os.fork()
work()
while sys.argv[1:] == ["stay"]:  # So that an orphan would be seen.
    signal.pause()
"""
VICTIMS = ["launcher", "debugger", "program"]


def processes_using(folder):
    """By pid, the name of each live process that has this TMPDIR: all that the run has started."""
    found = {}
    for pid in processes_with(f"TMPDIR={folder}"):
        with contextlib.suppress(OSError):
            found[pid] = Path(f"/proc/{pid}/comm").read_text().strip()
    return found


class Outputs:
    """Keeps reading all that could otherwise fill up and hold the run back."""

    def __init__(self, log, screen):
        self.log = log
        self.open = [log, screen]
        self.exchange = b""

    def read_unless(self, *others):
        """Gives those of `others` that are readable."""
        ready = select.select([*self.open, *others], [], [], DEADLINE)[0]
        assert ready, "nothing happens"
        for descriptor in set(ready) - set(others):
            chunk = os.read(descriptor, 256)
            if descriptor == self.log:
                self.exchange += chunk
            if not chunk:
                self.open.remove(descriptor)
        return set(ready) & set(others)

    def wait_for_end_of(self, pid):
        with contextlib.suppress(ProcessLookupError), contextlib.ExitStack() as cleanup:
            handle = process_handle(pid)
            cleanup.callback(os.close, handle)
            while not self.read_unless(handle):
                pass


@pytest.mark.parametrize("seed", range(KILLS))
def test_nothing_is_left(project, seed):
    if seed % 5 == 4:  # It has temporary files of its own.
        project.debugger = tools.program("cuda-gdb")
    chance = random.Random(seed)
    victim, has_terminal = VICTIMS[seed % 3], seed % 2 == 0
    scratch = project.cleanup.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))  # A socket needs a short path.
    project.environment["TMPDIR"] = scratch
    project.write("main.py", PROGRAM)
    os.mkfifo(project.log)
    project.cleanup.callback(project.log.unlink)
    log = os.open(project.log, os.O_RDWR)
    project.cleanup.callback(os.close, log)

    script = ["step", "info locals", "finish", "next", "continue"] * 5 + ["continue"] * 45
    arguments = ["-b", at("add"), *commands(*script), "main.py", "stay" if victim == "launcher" else "leave"]
    run = project.on_terminal(*arguments) if has_terminal else project.start(*arguments, stderr=subprocess.STDOUT)
    outputs = Outputs(log, run.descriptor)
    moment = int(2000 ** chance.random())  # The start has as much weight as the long rest.
    # Not these two by name, which their forks have too: gdb's tests of ptrace can be killed with no effect.
    is_victim = {
        "launcher": lambda pid, _: pid == run.pid,
        "debugger": lambda pid, _: b"(process %d) attaches" % pid in outputs.exchange,
        "program": lambda _, name: "python" in name,
    }[victim]
    while outputs.exchange.count(b"\n") < moment or not (
        victims := [pid for pid, name in processes_using(scratch).items() if is_victim(pid, name)]
    ):
        outputs.read_unless()
    with contextlib.suppress(ProcessLookupError):
        os.kill(chance.choice(sorted(victims)), signal.SIGKILL)

    shell = run.shell.pid if has_terminal else None
    while left := processes_using(scratch).keys() - {shell}:
        if has_terminal and victim != "launcher":
            run.type("quit\n")  # It may have been a worker, and the prompt then waits.
        try:
            outputs.wait_for_end_of(min(left))
        except AssertionError:
            pytest.fail(f"{processes_using(scratch)} are left after:\n{outputs.exchange[-2000:].decode()}")
    assert set(Path(scratch).rglob("*")) <= {Path(scratch, "cuda-dbg")}  # All cuda-gdbs share that, and leave it.
    if has_terminal:
        assert (run.modes(), os.tcgetpgrp(run.descriptor)) == (run.original_modes, shell)
