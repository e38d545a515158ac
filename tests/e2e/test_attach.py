"""`pycudadbg attach` and `run --wait`."""

import os
import signal
import subprocess
from pathlib import Path

import builds
import pytest
import tools
from builds import at, line
from harness import Reader, Terminal, child_named, commands, ending, user_frames, user_place, wait_until

SERVER = """
import ctypes, sample, sys

def serve():
    print("ready")
    for request in sys.stdin:
        print("answer", eval(request))

serve()
"""


@pytest.fixture
def server(project):
    program = project.bystander(project.write("server.py", SERVER).name)
    program.expect("ready")
    return program


def check_runs_on(server):
    server.say("sample.add(20, 22)")
    server.expect("answer 42")


def once_running(project, pid, *arguments):
    """Attaches, and returns when the breakpoints are in the program's code."""
    attach = project.start_attach(pid, *commands(f"break {at('add')}", "continue"), *arguments)
    Reader(attach.process.stderr.fileno()).expect("[Bb]reakpoint 1")
    return attach


@pytest.mark.usefixtures("each_debugger")
def test_it_shows_where_the_program_is_and_leaves_it_running(project, server):
    result = project.attach(server.pid, "-x", "info threads")
    assert (result.status, result.codes, result.stops[0]["pid"]) == (0, [], server.pid)
    assert user_frames(result.stops[0]) == [("python", "serve"), ("python", "<module>")]
    check_runs_on(server)


@pytest.mark.usefixtures("each_debugger")
def test_breakpoints_steps_and_values(project):
    program = project.bystander("-c", "import sample; print('ready')\nwhile True: sample.add(1, 2)")
    program.expect("ready")
    result = project.attach("-b", at("add"), *commands("next", "print sum"), program.pid)
    assert [user_place(stop) for stop in result.stops] == [line("add"), line("after_comment")]
    assert (result.status, result.values, result.codes) == (0, [("sum", "3")], [])


def test_a_library_that_is_loaded_later_even_twice(project, server):
    project.add(builds.plain())
    attach = project.start_attach(server.pid, *commands(f"break {at('constructor')}", "continue", "continue"))
    Reader(attach.process.stderr.fileno()).expect("attached")
    server.say("[__import__('_ctypes').dlclose(ctypes.CDLL('./libplain.so')._handle) for _ in range(3)]")
    assert [user_place(stop) for stop in attach.finish().stops[1:]] == [line("constructor")] * 2
    check_runs_on(server)


@pytest.mark.usefixtures("each_debugger")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_leaving_by_a_signal_takes_the_breakpoints_out(project, server, number):
    attach = once_running(project, server.pid)
    server.say("1")
    server.expect("answer 1")
    with ending(child_named(attach.pid, "gdb")):
        attach.process.send_signal(number)
    assert attach.finish().status == (-number if number == signal.SIGKILL else 0)
    check_runs_on(server)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_leaving_while_a_breakpoint_is_hit_over_and_over(project, number):
    code = (
        "import sample, select\nprint('ready')\n"
        "while sample.add(1, 2):\n  if select.select([0], [], [], 0)[0]: print('heard', input())"
    )
    program = project.bystander("-c", code)
    program.expect("ready")
    for turn in range(8):
        attach = project.start_attach(program.pid, *commands(f"break {at('add')} if left == 5", "continue"))
        Reader(attach.process.stderr.fileno()).expect("[Bb]reakpoint 1")
        program.say("attached")
        program.expect("heard attached")
        with ending(child_named(attach.pid, "gdb")):
            attach.process.send_signal(number)
        attach.finish()
        program.say(turn)
        program.expect(f"heard {turn}")


@pytest.mark.parametrize(("number", "code"), [(signal.SIGKILL, "debugger.died"), (signal.SIGSTOP, "debugger.hung")])
def test_the_program_outlives_its_debugger(project, server, number, code):
    project.environment["PYCUDADBG_DEBUGGER_TIMEOUT"] = "2"
    attach = once_running(project, server.pid)
    server.say("1")
    server.expect("answer 1")
    os.kill(child_named(attach.pid, "gdb"), number)
    if code == "debugger.hung":
        server.say("sample.add(1, 2)")  # It is held at the breakpoint, with nobody to let it go.
    Reader(attach.process.stderr.fileno()).expect("another is started")
    server.say("sample.add(1, 2)")
    result = attach.finish()
    assert (result.status, result.codes, result.stops[-1]["breakpoint"]) == (0, [code], 1)
    check_runs_on(server)


def test_the_end_of_the_program_is_told_and_is_not_our_status(project, server):
    attach = once_running(project, server.pid)
    server.say("sys.exit(9)")
    result = attach.finish()
    assert (result.status, result.codes) == (0, ["breakpoint.never-hit"])
    assert f"Process {server.pid} exited with status 9.\n" in [record["text"] for record in result.of("message")]


def test_on_a_terminal_it_offers_a_list_and_ctrl_c_gives_the_prompt(project, server):
    terminal = Terminal(project, project.attach_command())
    terminal.expect(rf"{server.pid} +{os.getpid()} +python\S* server.py")
    terminal.expect("Attach to")
    terminal.type("python\n")
    terminal.expect("Type a PID from the list")
    terminal.type(f"{server.pid}\n")
    terminal.enter("continue")
    server.say("1")
    server.expect("answer 1")
    terminal.type("\x03")
    terminal.expect("Interrupted")
    terminal.enter("detach")
    assert (terminal.status(), terminal.modes()) == (0, terminal.original_modes)
    check_runs_on(server)


def test_with_no_terminal_it_only_lists(project, server):
    result = project.attach()
    assert (result.status, result.codes, f" {server.pid} " in result.stderr) == (2, ["usage.invalid"], True)


def test_a_process_in_another_mount_namespace(project):
    if not tools.works("unshare", "-rm", "true"):
        tools.missing("a kernel with user namespaces")
    inside = project.root / "inside"
    builds.sample_in(inside)
    (inside / "main.py").write_text("import sample\nprint('ready')\nwhile True: sample.add(1, 2)  # Only inside.\n")
    inside.rename(project.root / "hidden")
    inside.mkdir()
    (inside / "sample.so").write_bytes(builds.plain().read_bytes())  # What is at that path for us must not be used.
    enter = ["unshare", "-rm", "sh", "-c", f'mount --bind {project.root}/hidden {inside}; cd {inside}; exec "$@"', "sh"]
    program = project.bystander("main.py", wrapper=enter)
    program.expect("ready")

    result = project.attach("-b", at("add"), *commands("print left", "up 2"), program.pid)
    assert result.stops[0]["frames"][0]["file"] == str(inside / "sample.cpp")
    assert (result.values, result.codes) == ([("left", "1")], [])
    assert "// @add" in result.stderr
    assert "# Only inside." in result.stderr
    (stack,) = project.stacks(program.pid).of("stack")
    assert (stack.get("seams"), user_frames(stack)[-1]) == (None, ("python", "<module>"))


def test_cuda_gdb_knows_the_driver_by_the_time_that_it_attaches(project):
    """With no GPU, this shows only that cuda-gdb sets about taking one over: it calls into a driver of our own."""
    project.debugger = tools.program("cuda-gdb")
    if tools.HAS_GPU or not tools.works("unshare", "-rm", "true"):
        pytest.skip("test_gpu.py has the real thing")
    variables = (
        "cudbgIpcFlag cudbgRpcEnabled cudbgApiClientPid cudbgDebuggerInitialized cudbgSessionId cudbgApiClientRevision"
        " cudbgAttachHandlerAvailable cudbgEnableLaunchBlocking cudbgResumeForAttachDetach cudbgDebuggerCapabilities"
        " cudbgReportedDriverInternalErrorCode cudbgEnablePreemptionDebugging cudbgUseExternalDebugger"
    )
    source = "".join(f"long {name};\n" for name in variables.split())
    source += 'void cudbgApiAttach(void) { dprintf(1, "called with %ld.\\n", cudbgDebuggerCapabilities); }\n'
    project.write("driver.c", f"#include <stdio.h>\n{source}")
    subprocess.run(["gcc", "-shared", "-fPIC", "driver.c", "-o", "libcuda.so.1"], cwd=project.folder, check=True)
    enter = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none /dev; exec 9> /dev/nvidia-uvm; exec "$@"', "sh"]
    program = project.bystander(
        "-c", "import ctypes; ctypes.CDLL('./libcuda.so.1'); print('ready'); input()", wrapper=enter
    )
    program.expect("ready")
    project.environment["PYCUDADBG_DEBUGGER_TIMEOUT"] = "2"
    attach = project.start_attach(program.pid)
    assert program.expect(r"called with (\d+)\.").group(1) != "0"

    # That driver never answers, and cuda-gdb then waits for ever, even with nobody left to wait for.
    with ending(child_named(attach.pid, "gdb")):
        attach.process.kill()


def test_wait_holds_the_program_for_another_debugger(project):
    run = project.start("--wait", "-c", "import sample; print(sample.add(1, 2)); exit(5)")
    pid = Reader(run.process.stderr.fileno()).expect(r"Process (\d+) is waiting").group(1)
    script = ["set breakpoint pending on", f"break {at('add')}", "continue", "print right", "detach"]
    words = [word for each in script for word in ("-ex", each)]
    assert "$1 = 2" in tools.output(tools.find("gdb") or tools.program("cuda-gdb"), "-nx", "-batch", "-p", pid, *words)
    result = run.finish()
    assert (result.status, result.stdout, result.of("waiting")) == (5, "3\n", [{"type": "waiting", "pid": int(pid)}])


def test_looking_at_a_held_program_does_not_let_it_go(project):
    run = project.start("--wait", "-c", "pass")
    pid = Reader(run.process.stderr.fileno()).expect(r"Process (\d+) is waiting").group(1)
    assert [project.stacks(pid).status for _ in range(60)] == [0] * 60


@pytest.mark.usefixtures("each_debugger")
def test_a_call_in_a_thread_that_waits_leaves_it_waiting(project, server):
    assert project.attach(server.pid, "-x", 'call (int)write(1, "called", 6)').codes == []
    server.expect("called")
    check_runs_on(server)


def test_a_debugger_may_write_only_the_registers_that_it_knows(project):
    """What gdb 13 does on a processor with AMX, in a way that any processor refuses."""
    code = """
        import ctypes, os, signal
        TRACE_ME, GET, SET, EXTENDED, XMM0, PRESENT, KNOWN = 0, 0x4204, 0x4205, 0x202, slice(160, 176), 512, 576
        ptrace = ctypes.CDLL(None).ptrace
        ptrace.argtypes = [ctypes.c_long] * 3 + [ctypes.c_void_p]
        if (child := os.fork()) == 0:
            ptrace(TRACE_ME, 0, 0, None)
            signal.raise_signal(signal.SIGSTOP)
        os.wait()
        def transfer(request, registers):
            start = ctypes.addressof(ctypes.c_char.from_buffer(registers))
            return ptrace(request, child, EXTENDED, (ctypes.c_size_t * 2)(start, len(registers)))
        transfer(GET, wanted := bytearray(32768))
        wanted[XMM0] = b"sixteen letters!"
        wanted[PRESENT] |= 2
        result = transfer(SET, wanted[:KNOWN])
        transfer(GET, found := bytearray(32768))
        print(result, found == wanted)
        os.kill(child, signal.SIGKILL)
    """
    command = [project.python, project.write("debugger.py", code)]
    library = tools.PYCUDADBG.resolve().parents[1] / "lib/pycudadbg/libpycudadbg-ptrace.so"
    assert tools.output(*command) == "-1 False"
    assert tools.output("env", f"LD_PRELOAD={library}", *command) == "0 True"


def test_a_signal_cuts_short_a_call_in_the_program(project, server):
    attach = project.start_attach(server.pid, "-x", 'call (int)write(1, "calling", 7) + (int)pause()')
    server.expect("calling")
    attach.process.terminate()
    attach.finish()
    check_runs_on(server)


def test_a_child_that_is_forked_as_we_leave_has_no_breakpoints(project):
    code = """
        import os, sample, select, threading, warnings
        warnings.simplefilter("ignore")
        def fork_for_ever():
            while True:
                if (child := os.fork()) == 0:
                    os._exit(sample.add(0, 0))
                statuses.add(os.waitpid(child, 0)[1])
        statuses = set()
        for _ in range(3):
            threading.Thread(target=fork_for_ever, daemon=True).start()
        while True:
            print("statuses", statuses)
            input()
    """
    program = project.bystander(project.write("forks.py", code))
    program.expect("statuses")
    for _ in range(15):
        attach = once_running(project, program.pid)
        program.say()
        program.expect("statuses")
        attach.process.terminate()
        attach.finish()
    program.say()
    assert program.expect(r"statuses (.*)\n").group(1) == "{0}"


def test_a_command_for_the_debugger_at_a_stop_with_no_frame_of_the_users(project):
    """With libc's debug file installed, its names are then exchanged for that."""
    program = project.bystander("-m", "timeit", "print('ready'); input()")
    program.expect("ready")
    wait_until(lambda: Path(f"/proc/{program.pid}/stat").read_text().split()[2] == "S")
    attach = project.start_attach(program.pid, "-x", "echo heard\\n")
    assert Reader(attach.process.stderr.fileno()).expect("heard|error").group() == "heard"
