"""Interrupts that cross with another stop. The debugger is paused meanwhile, so that each race goes one way."""

import contextlib
import os
import signal
from pathlib import Path

import pytest
from builds import at
from harness import Terminal, child_named, wait_until

SERVER = """
import sample, sys, threading
for _ in range(int(sys.argv[1]) - 1): threading.Thread(target=threading.Event().wait).start()
print("ready")
for request in sys.stdin: print("answer", eval(request))
"""


def status_of(process):
    return dict(line.split(":\t", 1) for line in Path(process, "status").read_text().splitlines() if ":\t" in line)


def held_threads(pid):
    return sum(status_of(thread)["State"].startswith("t") for thread in Path(f"/proc/{pid}/task").iterdir())


def stops_under_way(pid):
    return held_threads(pid) + (int(status_of(f"/proc/{pid}")["ShdPnd"], 16) >> (signal.SIGSTOP - 1) & 1)


@contextlib.contextmanager
def debugger_paused(terminal, pid):
    wait_until(lambda: stops_under_way(pid) == 0)
    debugger = child_named(terminal.pid, "gdb")
    os.kill(debugger, signal.SIGSTOP)
    wait_until(lambda: status_of(f"/proc/{debugger}")["State"].startswith("T"))
    yield
    os.kill(debugger, signal.SIGCONT)


def interrupt_twice(terminal, pid):
    with debugger_paused(terminal, pid):
        terminal.type("\x03")
        wait_until(lambda: held_threads(pid) == 1)
        terminal.type("\x03")
        wait_until(lambda: stops_under_way(pid) == 2)


def attach_to_server(project, threads):
    server = project.bystander(project.write("server.py", SERVER), threads)
    server.expect("ready")
    terminal = Terminal(project, project.attach_command(server.pid))
    terminal.enter(f"break {at('add')}")
    terminal.enter("continue")
    check_answers(server)
    return server, terminal


def check_answers(server):
    server.say("6 * 7")
    server.expect("answer 42")


@pytest.mark.usefixtures("each_debugger")
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("command", ["continue", "detach"])
def test_two_interrupts_that_cross_are_one_stop(project, threads, command):
    server, terminal = attach_to_server(project, threads)
    interrupt_twice(terminal, server.pid)
    terminal.expect("Interrupted")
    terminal.enter(command)
    check_answers(server)
    # The main thread can answer before another has been heard from.
    wait_until(lambda: stops_under_way(server.pid) == 0)
    check_answers(server)


@pytest.mark.parametrize("threads", [1, 2])
def test_two_that_cross_end_an_expression_and_do_not_abandon_it(project, threads):
    code = """
        import os, sys, threading
        for _ in range(int(sys.argv[1]) - 1): threading.Thread(target=threading.Event().wait, daemon=True).start()
        def forever():
            # Once another thread has run, the expression's time alone is over, and only the user will stop it.
            (other := threading.Thread()).start(), other.join()
            while os.path.exists(f"/proc/self/task/{other.native_id}"): pass
            print("begun", os.getpid())
            while True: pass
        def work():
            print("the", "end")
        work()
    """
    terminal = project.on_terminal("-b", "work", project.write("main.py", code), threads)
    terminal.enter("print forever()")
    interrupt_twice(terminal, int(terminal.expect(r"begun (\d+)\s").group(1)))
    assert terminal.expect("KeyboardInterrupt|unfinished").group() == "KeyboardInterrupt"
    terminal.enter("continue")
    terminal.expect("the end")
    assert terminal.status() == 0


@pytest.mark.usefixtures("each_debugger")
@pytest.mark.parametrize("is_discarded", [False, True])
def test_detaching_after_a_breakpoint_has_overtaken_an_interrupt(project, is_discarded):
    server, terminal = attach_to_server(project, 1)
    with debugger_paused(terminal, server.pid):
        server.say("sample.add(1, 2)")
        wait_until(lambda: held_threads(server.pid) == 1)
        terminal.type("\x03")
        wait_until(lambda: stops_under_way(server.pid) == 2)
    terminal.expect("Breakpoint 1, ")
    if is_discarded:
        server.process.send_signal(signal.SIGCONT)
    terminal.enter("detach")
    assert terminal.status() == 0
    check_answers(server)


@pytest.mark.usefixtures("each_debugger")
def test_a_stop_signal_from_elsewhere_is_shown(project):
    server, terminal = attach_to_server(project, 1)
    server.process.send_signal(signal.SIGSTOP)
    terminal.expect("Interrupted")
    terminal.enter("continue")
    check_answers(server)


def test_cancelling_a_command_just_as_it_calls_the_program_sends_that_no_signal(project):
    source = """
        #include <signal.h>
        #include <unistd.h>
        extern "C" int cancel_in(int debugger) { return kill(debugger, SIGINT) + usleep(200000); }
        extern "C" int here() { return 0; }
    """
    project.compile("cancel.cpp", source)
    terminal = project.on_terminal(
        "-b", "here", "-c", "import ctypes; ctypes.CDLL('./libcancel.so').here(); print(6 * 7)"
    )
    terminal.expect("Breakpoint 1")
    terminal.enter(f"print cancel_in({child_named(terminal.pid, 'gdb')})")
    terminal.enter("continue")
    assert terminal.expect(r"KeyboardInterrupt|\b42\r").group() == "42\r"
