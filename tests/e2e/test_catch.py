"""`catch` on real crashes and hangs of the host."""

import os
import resource
import signal
import stat
import subprocess

import builds
import pytest
import tools
from builds import line
from harness import FORBID_PTRACE, Background, ending, place, user_frames, user_place


def crash(kind):
    return "-c", f"import sample; sample.crash({kind})"


@pytest.mark.parametrize(
    ("kind", "mark", "number"),
    [(0, "segfault", signal.SIGSEGV), (1, "abort", signal.SIGABRT), (2, "null_call", signal.SIGSEGV)],
)
def test_the_faulting_line_and_its_python_caller(project, kind, mark, number):
    result = project.catch(*crash(kind))
    (stop,) = result.stops
    assert (stop["reason"], stop["signal"], user_place(stop)) == ("signal", number.name, line(mark))
    assert (user_frames(stop)[-1], result.status, result.codes) == (("python", "<module>"), 128 + number, [])
    assert f"// @{mark}" in result.stderr


@pytest.mark.usefixtures("each_python")
def test_faulthandler_neither_hides_a_fault_nor_doubles_it(project):
    result = project.catch("-c", "import faulthandler, sample; faulthandler.enable(); sample.crash(0)")
    (stop,) = result.stops
    assert (place(stop["frames"][0]), stop["detail"]) == (line("segfault"), "Segmentation fault at address 0x0")
    assert "Fatal Python error" in result.stderr


def test_a_stack_overflow_on_another_thread(project):
    result = project.catch("-c", "import sample, threading; threading.Thread(target=lambda: sample.crash(4)).start()")
    (stop,) = result.stops
    assert (user_frames(stop)[-1], stop["tid"] != stop["pid"]) == (("python", "<lambda>"), True)
    assert len(result.stderr.splitlines()) < 30


def test_a_crash_in_a_dataloader_worker(project):
    project.python = tools.torch_python()
    project.write(
        "main.py",
        """
        import sample, torch
        def collate(batch):
            sample.crash(0)
        list(torch.utils.data.DataLoader([1], num_workers=1, collate_fn=collate))
        """,
    )
    result = project.catch("main.py")
    (stop,) = result.stops
    assert (user_place(stop), user_frames(stop)[1], result.status) == (line("segfault"), ("python", "collate"), 1)


def test_a_crash_in_a_backward_pass_leads_to_its_caller(project):
    project.python = tools.torch_python()
    project.write(
        "main.py",
        """
        import sample, torch
        x = torch.ones(1, requires_grad=True)
        x.register_hook(lambda gradient: sample.crash(0))
        x.sum().backward()
        """,
    )
    (stop,) = project.catch("main.py").stops
    assert [place(frame) for frame in stop["frames"] if frame["user"]][1:] == [("main.py", 3), ("main.py", 4)]


def test_a_clean_run_is_as_it_would_be_alone_and_leaves_nothing(project):
    code = (
        "import signal, sys; print(input(), signal.getsignal(signal.SIGSEGV) == signal.SIG_DFL,"
        " 'TracerPid:\\t0' in open('/proc/self/status').read()); raise SystemExit(3)"
    )
    project.environment["TMPDIR"] = str(project.folder)
    before = set(project.folder.iterdir())
    result = project.start_catch("--hang", "100", "-c", code).finish(b"hello\n")
    assert (result.status, result.stdout, result.stderr) == (3, "hello True True\n", "")
    assert set(project.folder.iterdir()) == before


def test_a_signal_that_the_program_handles_is_no_crash(project):
    code = (
        "import signal; signal.signal(signal.SIGABRT, lambda *_: print('handled')); signal.raise_signal(signal.SIGABRT)"
    )
    result = project.catch("-c", code)
    assert (result.stdout, result.stops, result.status) == ("handled\n", [], 0)


def test_a_crash_that_passes_our_handler_by_is_said_to_have(project):
    result = project.catch(
        "-c", "import sample, signal; signal.pthread_sigmask(signal.SIG_BLOCK, {11}); sample.crash(0)"
    )
    assert (result.status, result.codes) == (128 + signal.SIGSEGV, ["catch.missed"])


def test_the_evidence_is_private_and_earlier_evidence_stays(project):
    for _ in range(2):
        project.catch("--out", "桌 面/out", *crash(0), umask=0)
    kept = list((project.folder / "桌 面").rglob("*"))
    assert (
        sorted(path.name for path in kept if path.is_file())
        == ["host.core"] * 2 + ["report.json"] * 2 + ["threads.json"] * 2
    )
    assert {stat.S_IMODE(path.stat().st_mode) for path in kept} == {0o700, 0o600}


def test_a_full_disk_costs_only_the_evidence(project):
    limit = (resource.RLIMIT_FSIZE, (100_000, 100_000))
    result = project.catch(*crash(0), preexec_fn=lambda: resource.setrlimit(*limit))
    assert (result.status, result.codes, user_place(result.stops[0])) == (
        139,
        ["output.cannot-write"],
        line("segfault"),
    )
    assert {path.name for path in project.folder.glob("pycudadbg-evidence/*/*")} == {"report.json", "threads.json"}

    result = project.catch("--out", "sample.so/out", *crash(0))
    assert (result.status, set(result.codes), "evidence" in result.stops[0]) == (139, {"output.cannot-write"}, False)


def test_a_crash_is_explained_where_ptrace_is_forbidden(project):
    result = Background(
        project, [project.python, "-c", FORBID_PTRACE, *project.watch_command("catch", *crash(0))]
    ).finish()
    assert (result.status, result.codes) == (139, ["ptrace.seccomp"])
    assert user_frames(result.stops[0]) == [("native", "(anonymous namespace)::crash"), ("python", "<module>")]


def test_a_release_build_has_names_and_a_twin_gives_lines(project):
    project.add(builds.sample(flags=()))
    (stop,) = project.catch(*crash(0)).stops
    assert (stop["frames"][0]["function"], "line" in stop["frames"][0]) == ("(anonymous namespace)::crash", False)

    subprocess.run(["strip", builds.sample(), "-o", project.folder / "sample.so"], check=True)
    assert user_place(project.catch("--symbols", builds.sample(), *crash(0)).stops[0]) == line("segfault")


def test_a_killed_launcher_leaves_nothing_behind(project):
    project.environment["TMPDIR"] = str(project.root)
    run = project.start_catch("-c", "import os; print(os.getpid(), os.getpgrp()); input()")
    with ending(*map(int, run.expect(r"(\d+) (\d+)\n").groups())):
        run.process.kill()
    assert list(project.root.glob("pycudadbg*")) == []


HANGS = {
    "a lock": "import threading; lock = threading.Lock(); lock.acquire(); lock.acquire()",
    "a spin in C++": "import sample; sample.spin()",
    "a spin in Python": "while True: pass",
    "a library that polls": "import subprocess; subprocess.Popen('cat', stdin=-1).wait(1000)",
}


@pytest.mark.parametrize("code", HANGS.values(), ids=HANGS)
def test_a_hang_is_reported_and_the_program_left_running(project, code):
    project.write("main.py", f"\n{code}")
    run = project.start_catch("--hang", "0.5", "main.py", stderr=subprocess.STDOUT)
    run.expect(r"Hang \(no progress for 0.5 s\)[\s\S]*Evidence")
    run.process.terminate()
    assert run.process.wait() == 128 + signal.SIGTERM
    (stop,) = [record for record in project.records() if record["type"] == "stop"]
    assert (stop["reason"], [place(frame) for frame in stop["frames"] if frame["user"]][-1]) == ("hang", ("main.py", 1))


def test_each_hang_is_reported_once(project):
    project.write("main.py", "input()\ninput()")
    run = project.start_catch("--hang", "0.2", "main.py", stderr=subprocess.STDOUT)
    for number in (1, 2):
        run.expect(rf"main.py:{number}[\s\S]*Evidence")
        os.write(run.process.stdin.fileno(), b"\n")
    assert run.process.wait() == 0
    assert [record["reason"] for record in project.records() if record["type"] == "stop"] == ["hang", "hang"]


SLOW_WORK = {
    "a loop around one call": "for step in range(60): time.sleep(0.05)",
    "a loop with no variables": "while time.monotonic() < END: time.sleep(0.05)",
    "a busy child": "subprocess.run(['timeout', '3', 'sh', '-c', 'while :; do :; done'])",
}


@pytest.mark.parametrize("code", SLOW_WORK.values(), ids=SLOW_WORK)
def test_slow_work_is_no_hang(project, code):
    result = project.catch("--hang", "1", "-c", f"import subprocess, time; END = time.monotonic() + 3\n{code}")
    assert (result.status, result.stops) == (0, [])
