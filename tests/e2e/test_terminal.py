"""The prompt, and sharing a real terminal with the program."""

import os
import signal
from pathlib import Path

from builds import at, line
from harness import PROMPT, children, ending, wait_until

ADDS = "import sample\nfor i in range(3): sample.add(i, 40)"


def test_a_first_session(project):
    terminal = project.on_terminal("-c", ADDS)
    terminal.expect("Stopped before the program's first line")
    terminal.enter(f"b {at('add')}")
    terminal.expect("to bind when its code is loaded")
    terminal.enter("c")
    terminal.expect(r"Breakpoint 1, thread 1[\s\S]*python <module>[\s\S]*-> +\d+ +const long sum")
    terminal.enter("n")
    terminal.enter("")
    terminal.expect(rf"-> +{line('add_return')[1]} ")
    terminal.enter("delete")
    terminal.enter("continue")
    terminal.expect("The program exited with status 0")
    assert terminal.status() == 0
    assert terminal.modes() == terminal.original_modes


def test_completion_and_history_that_lasts(project):
    project.write("桌面.cpp", "")
    terminal = project.on_terminal("-b", at("add"), "-c", ADDS)
    terminal.enter("pri\trig\t")
    terminal.expect("right = 40")
    terminal.enter("break 桌\t7")
    terminal.expect(r"Set breakpoint 2 \(桌面.cpp:7\)")
    terminal.expect(PROMPT)
    terminal.type("\x04")
    assert terminal.status() == 0

    again = project.on_terminal("-b", at("add"), "-c", ADDS)
    again.enter("\x1b[A\x1b[A")
    again.expect("right = 40")


def test_the_program_reads_the_terminal_itself(project):
    code = "import getpass, sample; print(sample.add(int(input('a? ')), int(getpass.getpass('b? '))) * 1111)"
    terminal = project.on_terminal("-b", at("add"), "-c", code)
    terminal.expect(r"a\? ")
    terminal.type("3\n")
    terminal.expect(r"b\? ")
    terminal.type("4\n")
    terminal.enter("continue")
    terminal.expect("7777")
    assert terminal.status() == 0


def test_ctrl_c_gives_the_prompt_and_kills_no_worker(project):
    project.write(
        "main.py",
        """
        import sample, signal, subprocess
        worker = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        sample.spin()
        print(worker.communicate(b"worker lives")[0])
        """,
    )
    terminal = project.on_terminal("-x", "continue", "main.py")
    terminal.expect("spinning")
    terminal.type("\x03")
    terminal.expect(rf"Interrupted, thread 1[\s\S]*{at('spin')}[\s\S]*main.py:4")
    terminal.expect(PROMPT)
    terminal.type("half a line")
    terminal.expect("half a line")
    terminal.type("\x03")
    terminal.enter("print spinning = false")
    terminal.enter("continue")
    terminal.expect("worker lives")
    assert terminal.status() == 0


def test_ctrl_c_abandons_an_expression_that_never_ends(project):
    terminal = project.on_terminal("-b", at("add"), "-c", ADDS)
    terminal.enter("print spin(0, 0)")
    terminal.expect("spinning")
    terminal.type("\x03")
    terminal.expect("abandoned")
    terminal.enter("print right")
    terminal.expect("right = 40")


def test_the_programs_own_modes_are_kept_across_a_stop_and_not_left_behind(project):
    code = "import sample, termios, tty; tty.setraw(0); raw = termios.tcgetattr(0); sample.add(1, 2);"
    terminal = project.on_terminal("-b", at("add"), "-c", code + "print('same', raw == termios.tcgetattr(0))")
    terminal.enter("continue")
    terminal.expect("same True")
    assert terminal.status() == 0
    assert terminal.modes() == terminal.original_modes


def test_the_terminal_is_restored_when_the_launcher_is_killed_at_the_prompt(project):
    terminal = project.on_terminal("-b", at("add"), "-c", ADDS)
    terminal.enter("bt")
    terminal.expect(PROMPT)
    with ending(*children(terminal.pid)):
        os.kill(terminal.pid, signal.SIGKILL)
    assert terminal.modes() == terminal.original_modes


def test_the_terminal_is_restored_when_the_launcher_is_killed_while_the_program_runs(project):
    terminal = project.on_terminal("-x", "continue", "-c", "import sample; sample.spin()")
    terminal.expect("spinning")
    with ending(*children(terminal.pid)):
        os.kill(terminal.pid, signal.SIGKILL)
    assert terminal.modes() == terminal.original_modes
    assert os.tcgetpgrp(terminal.descriptor) == terminal.shell.pid


def test_the_program_being_killed_at_the_prompt_is_reported(project):
    terminal = project.on_terminal("-b", at("add"), "-c", ADDS)
    terminal.expect(PROMPT)
    os.kill(project.records()[1]["pid"], signal.SIGKILL)
    assert terminal.status() == 128 + signal.SIGKILL


def test_in_a_batch_ctrl_c_is_the_programs(project):
    # Not input(): CPython sleeps through a signal that comes just before it blocks.
    code = "try:\n print('ready')\n while True: abs(0)\nexcept KeyboardInterrupt: raise SystemExit(9)"
    terminal = project.on_terminal("--batch", "-c", code)
    terminal.expect("ready")
    terminal.type("\x03")
    assert terminal.status() == 9


def test_ctrl_z_suspends_a_batch_and_fg_resumes_it(project):
    program = "import os; print('got', input(f'ready {os.getpid()}.'))"
    terminal = project.on_terminal("--batch", "-c", program, job_control=True)
    status = Path("/proc", terminal.expect(r"ready (\d+)\.")[1], "status")
    terminal.type("\x1a")
    assert terminal.status() > 128
    wait_until(lambda: "(stopped)" in status.read_text())  # Or it could take the shell's line.
    terminal.type("\nthis\n")
    terminal.expect("got this")
    assert terminal.status() == 0


def test_colour_needs_a_terminal_and_no_no_color(project):
    terminal = project.on_terminal("--batch", "-b", at("add"), "-c", ADDS)
    terminal.status()
    assert "\x1b[" not in terminal.text
    del project.environment["NO_COLOR"]
    assert "\x1b[" not in project.run("-b", at("add"), "-c", ADDS).stderr
    project.on_terminal("--batch", "-b", at("add"), "-c", ADDS).expect("\x1b\\[1mBreakpoint 1")


def test_a_stop_whose_stack_takes_long_to_read_has_one_prompt(project):
    code = """
        import sys
        sys.setrecursionlimit(10_000)
        def descend(n):
            if n == 0:
                return 0
            return sum(map(descend, [n - 1]))
        descend(1500)
    """
    terminal = project.on_terminal("-b", "main.py:5", project.write("main.py", code))
    terminal.enter("print n + 42")
    terminal.expect(f"= 42\\s+{PROMPT}")
    assert terminal.text.count("(pycudadbg)") == 2
