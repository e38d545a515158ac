"""`run` follows a program's Python descendants."""

import os
import signal

import builds
import fake_cuda
import pytest
import tools
from builds import at, line
from dap_client import Editor, texts, where
from harness import PROMPT, commands, user_frames, user_place

WORKERS = """
import multiprocessing, os, subprocess, sys

def work(number):
    import sample
    total = sample.add(number, 40)
    return total

if __name__ == "__main__":
    if sys.argv[1] == "subprocess":
        sys.exit(subprocess.call([sys.executable, "-c", "import main; main.work(2)"]))
    worker = multiprocessing.get_context(sys.argv[1]).Process(target=work, args=(2,))
    worker.start()
    worker.join()
    sys.exit(worker.exitcode)
"""
LOADER = """
import sample, sys, torch

class Numbers(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        doubled = 2 * index
        return sample.crash(0) if sys.argv[2:] else sample.add(doubled, 1)

if __name__ == "__main__":
    print(sum(map(int, torch.utils.data.DataLoader(Numbers(), num_workers=2, multiprocessing_context=sys.argv[1]))))
"""
TWO_WORKERS = """
import multiprocessing, sample
def work(number):
    barrier.wait()
    sample.add(number, 40)
    print("done", number)
barrier = multiprocessing.Barrier(2)
workers = [multiprocessing.get_context("fork").Process(target=work, args=(number,)) for number in (1, 2)]
[worker.start() for worker in workers]
[worker.join() for worker in workers]
print([worker.exitcode for worker in workers])
"""


def debuggers_started(project):
    return project.log.read_text().count("attaches to process")


@pytest.mark.parametrize("start", ["fork", "spawn", "forkserver", "subprocess"])
@pytest.mark.parametrize(("place", "name"), [(at("add"), "left"), ("main.py:5", "number")], ids=["c++", "python"])
def test_a_breakpoint_stops_in_a_child(project, start, place, name):
    project.write("main.py", WORKERS)
    result = project.run("-b", place, "-x", f"print {name}", "main.py", start)
    (stop,) = result.stops
    assert (stop["process"] > 1, ("python", "work") in user_frames(stop)) == (True, True)
    assert (result.values, result.status, result.codes, debuggers_started(project)) == ([(name, "2")], 0, [], 1)
    assert f"process {stop['process']} (pid {stop['pid']})" in result.stderr


@pytest.mark.usefixtures("each_python")
def test_a_step_in_a_fork_crosses_into_cpp(project):
    project.write("main.py", WORKERS)
    result = project.run("-b", "main.py:5", *commands("step", "finish", "continue"), "main.py", "fork")
    assert [user_frames(stop)[0][0] for stop in result.stops] == ["python", "native", "python"]
    assert (result.status, result.codes) == (0, [])


def write_loader(project):
    project.python = tools.torch_python()
    project.add(builds.sample(python=project.python))
    project.write("main.py", LOADER)


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_dataloader_worker_stops_in_python_and_then_in_cpp(project, start):
    write_loader(project)
    places = ["-b", "main.py:8 if index == 3", "-b", f"{at('add')} if left == 6"]
    result = project.run(*places, *commands("print index", "continue", "print left"), "main.py", start)
    first, second = result.stops
    assert (first["pid"], user_place(second), result.values) == (
        second["pid"],
        line("add"),
        [("index", "3"), ("left", "6")],
    )
    assert (result.stdout, result.status, result.codes) == ("16\n", 0, [])


def test_a_crash_in_a_dataloader_worker_stops_there(project):
    write_loader(project)
    result = project.run("-x", "print kind", "main.py", "fork", "crash")
    assert (result.stops[0]["signal"], user_place(result.stops[0]), result.values) == (
        "SIGSEGV",
        line("segfault"),
        [("kind", "0")],
    )
    assert result.status == 1


def test_a_crash_in_a_child_is_one_stop_and_then_its_end(project):
    result = project.run("-c", "import os, sample\nif os.fork() == 0: sample.crash(0)\nprint(os.wait()[1] & 127)")
    assert ([user_place(stop) for stop in result.stops], result.stdout) == ([line("segfault")], f"{signal.SIGSEGV:d}\n")


def test_pytest_xdist_workers_stop(project):
    project.write("test_it.py", "import sample\ndef test_it():\n    assert sample.add(1, 2) == 3")
    result = project.run("-b", at("add"), "-m", "pytest", "-q", "-n", "1", "-p", "no:cacheprovider")
    assert (user_frames(result.stops[0])[2], result.status) == (("python", "test_it"), 0)


def test_the_helper_that_the_driver_forks_gets_no_debugger(project):
    fake_cuda.install(project)
    code = "import sample\nprint(driver.start_helper())\nif os.fork() == 0: sample.add(1, 2)\nelse: os.wait()"
    result = project.run("-b", at("add"), fake_cuda.script(project, code))
    assert ([user_place(stop) for stop in result.stops], result.stdout) == ([line("add")], "0\n")
    assert debuggers_started(project) == 2


def test_children_with_no_breakpoint_in_them_get_no_debugger(project):
    project.write(
        "main.py",
        """
        import os, subprocess, sys
        code = "print(open('/proc/self/status').read().split('TracerPid:')[1].split()[0], flush=True)"
        if os.fork() == 0:
            exec(code)
            os._exit(0)
        os.wait()
        subprocess.run([sys.executable, "-c", code])
        subprocess.run(["true"])
        import sample
        sample.add(1, 2)
        """,
    )
    result = project.run("-b", at("add"), "-b", "main.py:10", "main.py")
    assert (result.stdout, debuggers_started(project)) == ("0\n0\n", 1)


def test_two_stops_are_shown_one_after_the_other(project):
    project.write("main.py", TWO_WORKERS)
    result = project.run("-b", at("add"), *commands("print left", "continue", "print left", "continue"), "main.py")
    assert (sorted(result.values), len({stop["pid"] for stop in result.stops})) == ([("left", "1"), ("left", "2")], 2)
    assert (result.stdout.splitlines()[-1], result.codes) == ("[0, 0]", [])


def test_a_stop_that_waits_goes_with_its_breakpoint(project):
    project.write("main.py", TWO_WORKERS)
    result = project.run("-b", at("add"), *commands("process 1", "delete", "continue"), "main.py")
    assert ([stop["reason"] for stop in result.stops], result.stdout.splitlines()[-1]) == (
        ["breakpoint", "interrupt"],
        "[0, 0]",
    )


WAITING_WORKER = """
import os, sample
reader = os.open("go", os.O_RDWR)
if os.fork() == 0:
    secret = 42
    print("waiting")
    os.read(reader, 1)
    total = sample.add(secret, 1)
    os._exit(total)
print("status", os.wait()[1] >> 8)
"""


@pytest.mark.parametrize("place", ["main.py:7", at("add")])
def test_after_ctrl_c_a_breakpoint_reaches_a_worker_that_had_no_debugger(project, place):
    project.write("main.py", WAITING_WORKER)
    os.mkfifo(project.folder / "go")
    terminal = project.on_terminal("-x", "continue", "main.py")
    terminal.expect("waiting")
    terminal.type("\x03")
    terminal.enter("info processes")
    terminal.expect(r"\* +1 +\d+ +stopped in [\s\S]* 2 +\d+ +running, with no debugger +python")
    terminal.enter(f"break {place}")
    terminal.enter("continue")
    (project.folder / "go").write_text("x")
    terminal.expect(r"Breakpoint 1, process 2 \(pid \d+\)")
    terminal.enter("continue")
    terminal.expect("status 43")
    assert terminal.status() == 0


def test_moving_to_a_running_worker_stops_it(project):
    project.write("main.py", WAITING_WORKER)
    os.mkfifo(project.folder / "go")
    terminal = project.on_terminal("-x", "continue", "main.py")
    terminal.expect("waiting")
    terminal.type("\x03")
    terminal.enter("process 7")
    terminal.expect("there is no process 7")
    terminal.enter("process 2")
    terminal.expect(r"Interrupted.*process 2")
    terminal.enter("print secret")
    terminal.expect("secret = 42")
    terminal.enter("process 1")
    terminal.expect("Now in thread 1")
    terminal.enter("continue")
    (project.folder / "go").write_text("x")
    terminal.expect("status 43")


def test_a_worker_that_is_killed_at_the_prompt_lets_the_rest_go_on(project):
    project.write("main.py", WORKERS)
    terminal = project.on_terminal("-b", at("add"), "main.py", "fork")
    terminal.expect(PROMPT)
    os.kill(project.records()[1]["pid"], signal.SIGKILL)
    terminal.expect("Process 2 has ended")
    assert terminal.status() == 256 - signal.SIGKILL


def test_a_daemon_outlives_the_run_without_its_breakpoints(project):
    project.write(
        "main.py",
        """
        import os, sample
        if os.fork() == 0:
            os.setsid()
            print("daemon")
            os.read(os.open("later", os.O_RDONLY), 1)
            print(sample.add(1, 2))
        else:
            input()
        """,
    )
    os.mkfifo(project.folder / "later")
    run = project.start("-b", at("add"), "main.py")
    run.expect("daemon")
    os.write(run.process.stdin.fileno(), b"\n")
    assert run.process.wait() == 0
    (project.folder / "later").write_text("x")
    run.expect("3")


def child_session(project, editor):
    asked = editor.wait_for(type="request", command="startDebugging")
    editor.send(type="response", command="startDebugging", request_seq=asked["seq"], success=True)
    child = Editor(project, supportsStartDebuggingRequest=True)
    child.request(asked["arguments"]["request"], **asked["arguments"]["configuration"])
    child.configure({"main.py": [4]})
    return child


def test_each_stopped_process_is_a_child_session_in_the_editor(project):
    project.write("main.py", TWO_WORKERS)
    editor = Editor(project, supportsStartDebuggingRequest=True)
    editor.launch({"main.py": [4]})
    sessions = [child_session(project, editor) for _ in range(2)]
    frames = [session.wait_for_stop()[0] for session in sessions]
    assert [where(frame) for frame in frames] == [("main.py", 4)] * 2
    assert {texts(each.parts(each.scope(frame)))["number"] for each, frame in zip(sessions, frames, strict=True)} == {
        "1",
        "2",
    }

    assert where(sessions[0].go("next")[0]) == ("main.py", 5)
    sessions[0].request("continue", threadId=sessions[0].thread)
    sessions[0].event("terminated")
    for session in sessions:
        session.request("disconnect")
        assert session.adapter.wait() == 0
    assert (editor.exit_code(), editor.output("stdout").splitlines()[-1]) == (0, "[0, 0]")


@pytest.mark.parametrize("agrees", [False, True])
def test_a_process_for_which_the_editor_starts_no_session_goes_on_and_says_so_once(project, agrees):
    project.environment["PYCUDADBG_DEBUGGER_TIMEOUT"] = "5" if agrees else "1000"
    project.write("main.py", TWO_WORKERS)
    editor = Editor(project, supportsStartDebuggingRequest=True)
    editor.launch({"main.py": [4, 5]})
    requests = [editor.wait_for(type="request", command="startDebugging") for _ in range(2)]
    for asked in requests:
        editor.send(type="response", command="startDebugging", request_seq=asked["seq"], success=agrees)
    assert (editor.exit_code(), editor.output("stdout").splitlines()[-1]) == (0, "[0, 0]")
    names = [asked["arguments"]["configuration"]["name"] for asked in requests]
    assert [editor.output("console").count(f"{name} goes on") for name in names] == [1, 1]


def test_an_editor_without_child_sessions_is_shown_the_stops_in_turn(project):
    project.write("main.py", TWO_WORKERS)
    editor = Editor(project)
    editor.launch({"main.py": [4]})
    seen = {editor.evaluate(editor.wait_for_stop()[0], "number")["result"]}
    seen.add(editor.evaluate(editor.go("continue")[0], "number")["result"])
    editor.request("continue", threadId=editor.thread)
    assert (seen, editor.exit_code()) == ({"1", "2"}, 0)
