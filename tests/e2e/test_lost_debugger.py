"""A debugger that dies costs the program nothing. It checks its own arithmetic, which a wrong register spoils."""

import contextlib
import os
import random
import signal
from pathlib import Path

import pytest
import tools
from builds import at
from harness import PROMPT, Reader, children, commands, ending, wait_until

KILLS = int(os.environ.get("PYCUDADBG_TEST_KILLS", "36"))

HOT = """
    #include <string.h>
    long total;
    static long twice(long n) { return 2 * n; }
    long tally(long n, const char* name) {
        total += 1;
        total += twice(n);
        return total;
    }
"""

MAIN = """
    import ctypes, select, sys, threading
    tally = ctypes.PyDLL("./libhot.so").tally
    tally.restype, tally.argtypes = ctypes.c_long, [ctypes.c_long, ctypes.c_char_p]
    calls = [0] * int(sys.argv[1])
    def work(worker):
        while not select.select([0], [], [], 0)[0]:
            tally(1, b"name")
            calls[worker] += 1
    print("ready")
    threads = [threading.Thread(target=work, args=[worker]) for worker in range(1, len(calls))]
    [thread.start() for thread in threads], work(0), [thread.join() for thread in threads]
    print("error", tally(-1, b"last") + 1 - 3 * sum(calls))
"""

# What keeps the debugger busy. The first two lines have an address relative to the instruction's, and a call.
WORK = [
    ["break hot.c:5 if n < 0", "continue"],
    ["break hot.c:6 if n < 0", "continue"],
    ["break hot.c:7 if twice(n) < 0", "continue"],
    ["break tally if n < 0", "watch total if total < -5", "continue"],
    ["break tally", "continue", *["step", "step", "print twice(4)", "finish", "continue"] * 300],
]


@pytest.fixture(autouse=True)
def hot_loop(project):
    project.write("main.py", MAIN)
    source = project.write("hot.c", HOT)
    assert tools.works("gcc", "-g", "-shared", "-fPIC", source, "-o", source.with_name("libhot.so"))


def debuggers_of(pid):
    found = []
    for child in children(pid):
        with contextlib.suppress(OSError):
            status = Path(f"/proc/{child}/status").read_text()
            found += [child] if "gdb" in status.splitlines()[0] and "zombie" not in status else []
    return found


def work_done_by(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return sum(int(line.split()[1]) for line in status.splitlines() if "ctxt_switches" in line)


def kill_busy_debugger(tool, chance, *others):
    """The moment is a count of the times that it has waited, so that it can fall between any two of its calls."""
    wait_until(lambda: debuggers_of(tool.pid))
    debugger = debuggers_of(tool.pid)[-1]
    moment = work_done_by(debugger) + chance.randrange(300, 1500)
    wait_until(lambda: work_done_by(debugger) >= moment)
    with ending(debugger, *others):
        for pid in chance.sample([debugger, *others], 1 + len(others)):
            os.kill(pid, signal.SIGKILL)


def choices(project, seed):
    if seed % 7 == 6:
        project.debugger = tools.program("cuda-gdb")
    chance = random.Random(seed)
    work = WORK[seed // 3 % len(WORK)]
    # cuda-gdb cannot hold the other threads during a call.
    threads = 1 if "twice" in " ".join(work) else chance.choice([1, 3])
    return chance, commands(*work), str(threads)


@pytest.mark.parametrize("seed", range(0, KILLS, 3))
def test_a_launched_program_runs_on_to_its_next_stop(project, seed):
    chance, script, threads = choices(project, seed)
    with (project.root / "screen").open("w") as screen:
        run = project.start("-b", "work", "-x", "delete", *script, "main.py", threads, stderr=screen)
    run.expect("ready")
    wait_until(lambda: b"-break-insert" in project.log.read_bytes().partition(b"-break-delete")[2])
    kill_busy_debugger(run, chance)
    run.process.stdin.close()
    assert (run.expect(r"error (.*)\n").group(1), run.process.wait()) == ("0", 0)
    records = project.records()
    loss = next(index for index, record in enumerate(records) if record.get("code") == "debugger.died")
    assert "breakpoint" in [record.get("reason") for record in records[loss:]]


@pytest.mark.parametrize("seed", [seed for seed in range(KILLS) if seed % 3])
def test_an_attached_program_runs_on_even_without_pycudadbg(project, seed):
    chance, script, threads = choices(project, seed)
    program = project.bystander("main.py", threads)
    program.expect("ready")
    with (project.root / "screen").open("w") as screen:
        attach = project.start_attach(program.pid, *script, stderr=screen)
    wait_until(lambda: project.log.exists() and b"-exec-continue" in project.log.read_bytes())
    kill_busy_debugger(attach, chance, *([attach.pid] if seed % 3 == 2 else []))
    program.say()
    assert (program.expect(r"error (.*)\n").group(1), program.process.wait()) == ("0", 0)


def test_at_the_prompt_the_program_runs_on_and_keeps_its_breakpoints(project):
    project.write("turns.py", "import sample\nfor turn in range(5):\n    sample.add(turn, 0)\nprint('the', 'end')")
    terminal = project.on_terminal("-b", at("add"), "-b", "turns.py:4", "turns.py")
    terminal.enter("ignore 1 2")
    terminal.enter("watch sum")
    terminal.expect(PROMPT)
    os.kill(debuggers_of(terminal.pid)[0], signal.SIGKILL)
    terminal.expect(r"(?s)breakpoint.lost.*killed by SIGKILL.*debugger.died.*Breakpoint 1, ")
    terminal.enter("print left")
    terminal.expect("left = 3")
    terminal.enter("delete 1")
    terminal.enter("continue")
    terminal.expect("Breakpoint 2, ")
    terminal.enter("print print('be' + 'gun') or __import__('time').sleep(0.5)")
    terminal.expect("begun")
    os.kill(debuggers_of(terminal.pid)[0], signal.SIGKILL)
    terminal.expect("the end")
    assert (terminal.status(), terminal.modes()) == (0, terminal.original_modes)


def test_with_no_debugger_to_be_had_the_program_finishes_alone(project):
    project.debugger = project.write("gdb", f'#!/bin/sh\nrm "$0" && exec {tools.program("gdb")} "$@"', True)
    run = project.start("-b", "hot.c:5 if n < 0", "-b", "main.py:12", "main.py", "1")
    run.expect("ready")
    kill_busy_debugger(run, random.Random(0))
    Reader(run.process.stderr.fileno()).expect("runs on with no debugger")
    result = run.finish(b"\n")
    assert (result.status, result.stdout) == (0, "ready\nerror 0\n")
