"""`pycudadbg stacks`."""

import hashlib
import json
import os
import signal
import subprocess
from pathlib import Path

import builds
import pytest
import tools
from builds import at, line
from harness import place, user_frames, wait_until

THREADS = """
import ctypes, json, sample, sys, threading, traceback

def idle(_):
    barrier.wait()
    forever.acquire()

def spin():
    sample.spin()

barrier, forever = threading.Barrier(4), threading.Lock()
forever.acquire()
others = [threading.Thread(target=sample.call, args=[idle], daemon=True) for _ in range(3)]
for thread in others:
    thread.start()
barrier.wait()
while any(sys._current_frames()[thread.ident].f_lineno != 5 for thread in others):
    pass
stack = traceback.extract_stack(sys._current_frames()[thread.ident])
print(json.dumps([[each.name, each.filename, each.lineno] for each in stack]))
spin()
"""

BUSY = """
import hashlib, os, sample, signal, sys, threading, time

def work(seed):
    digest, rounds = bytes([seed]), 0
    while not done.is_set():
        digest = hashlib.sha256(digest * 100).digest()
        rounds = sample.add(rounds, 1)
        if rounds % 50 == 0:
            short_lived = threading.Thread(target=time.sleep, args=[0.001])
            short_lived.start()
            short_lived.join()
    results[seed] = rounds, digest.hex()

done, results = threading.Event(), {}
threads = [threading.Thread(target=work, args=[seed]) for seed in range(32)]
os.nice(10)
for thread in threads:
    thread.start()
print("ready")
input()
done.set()
for thread in threads:
    thread.join()
print(sorted(results.items()))
"""


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13", "3.14", "3.14t", "3.15"])
def test_every_threads_stack_and_who_holds_the_gil(project, version):
    project.python = tools.python(version)
    project.add(builds.sample(python=project.python if version == "3.14t" else None))
    project.environment["PYTHON_GIL"] = "1"
    program = project.bystander(project.write("main.py", THREADS))
    expected = json.loads(program.expect(r"\[.*\]\n").group())
    program.expect("spinning")

    result = project.stacks(program.pid)
    main, *others = result.of("stack")
    assert (result.status, result.codes, main["tid"]) == (0, [], program.pid)
    assert [stack["gil"] for stack in result.of("stack")] == [True, False, False, False]
    assert [place(frame) for frame in main["frames"] if frame["user"]] == [
        line("spin"),
        ("main.py", 8),
        ("main.py", 20),
    ]
    for stack in others:
        python = [
            [frame[key] for key in ("function", "file", "line")] for frame in stack["frames"] if "library" not in frame
        ]
        assert python == expected[::-1]
        assert user_frames(stack) == [("python", "idle"), ("native", "(anonymous namespace)::call")]
    assert f"Thread {program.pid} (python{version}), holds the GIL" in result.stdout


def test_threads_at_one_place_are_shown_once_and_an_idle_program_has_no_gil(project):
    code = """
        import sys, threading
        forever = threading.Event()
        for _ in range(5):
            threading.Thread(target=lambda: forever.wait()).start()
        print("ready")
        input()
    """
    program = project.bystander(project.write("idle.py", code))
    program.expect("ready")
    # A thread that only waits for the GIL does so with a time-out, which is the call's fourth argument.
    calls = list(Path(f"/proc/{program.pid}/task").glob("*/syscall"))
    wait_until(
        lambda: (
            sum(call.read_text().split()[::4][:2] == ["202", "0x0"] for call in calls) >= 5
            and "running" not in calls[0].read_text()
        )
    )
    result = project.stacks(program.pid)
    assert [stack["gil"] for stack in result.of("stack")] == [False] * 6
    assert "5 threads: " in result.stdout
    assert result.stdout.count("python wait at") == 1  # Though it is glue, as it is the innermost.


def test_inlined_calls_have_their_frames(project):
    source = project.write(
        "inlined.c",
        """
        #include <unistd.h>
        static inline __attribute__((always_inline)) void inner(void) {
            if (write(1, "ready", 5) == 5) for (;;) pause();
        }
        void outer(void) {
            inner();
        }
        """,
    )
    subprocess.run(["gcc", "-g", "-O2", "-shared", "-fPIC", source, "-o", project.folder / "inlined.so"], check=True)
    program = project.bystander("-c", "import ctypes; ctypes.CDLL('./inlined.so').outer()")
    program.expect("ready")
    (stack,) = project.stacks(program.pid).of("stack")
    found = [(frame["function"], frame["line"]) for frame in stack["frames"] if frame["user"]]
    assert found == [("inner", 3), ("outer", 6), ("<module>", 1)]


def test_a_tree_through_a_shell_and_an_id_that_fails_among_others(project):
    child = "import os; print('child', os.getpid()); input()"
    project.write("main.py", f"import subprocess, sys\nsubprocess.run([sys.executable, '-c', {child!r}])")
    if Path("/proc/sys/kernel/yama/ptrace_scope").exists() and os.geteuid() != 0:
        tools.missing("the right to attach to any process")
    shell = project.bystander("main.py", wrapper=["sh", "-c", '"$@"; true', "sh"])
    grandchild = int(shell.expect(r"child (\d+)\n").group(1))

    result = project.stacks("--tree", 4194304, shell.pid, grandchild)
    assert (result.status, result.codes) == (1, ["ptrace.no-such-process"])
    assert [place([frame for frame in stack["frames"] if frame["user"]][-1]) for stack in result.of("stack")] == [
        ("main.py", 2),
        ("<string>", 1),
    ]


def test_a_stopped_process_stays_stopped_and_one_with_no_gpu_has_no_kernel(project):
    program = project.bystander("-c", "print('ready'); print(input())")
    program.expect("ready")
    program.process.send_signal(signal.SIGSTOP)
    os.waitpid(program.pid, os.WUNTRACED)
    result = project.stacks("--gpu", program.pid)
    assert (user_frames(result.of("stack")[0]), "has no kernel running" in result.stdout) == (
        [("python", "<module>")],
        True,
    )
    program.process.send_signal(signal.SIGCONT)
    assert os.WIFCONTINUED(os.waitpid(program.pid, os.WCONTINUED)[1])


def test_a_thread_that_cannot_stop_is_said_to_be_so(project):
    source = project.write(
        "stuck.c",
        """
        #include <unistd.h>
        void stuck(void) {
            if (vfork() == 0) _exit(write(1, "ready", 5) + read(0, (char[1]){0}, 1));
        }
        """,
    )
    subprocess.run(["gcc", "-w", "-shared", "-fPIC", source, "-o", project.folder / "stuck.so"], check=True)
    program = project.bystander("-c", "import ctypes; ctypes.CDLL('./stuck.so').stuck(); print('went on')")
    program.expect("ready")
    assert "uninterruptible" in project.stacks(program.pid).of("stack")[0]["seams"][0]["text"]
    program.say()
    program.expect("went on")


def test_a_busy_program_gets_the_same_result_after_many_rounds(project):
    program = project.bystander(project.write("busy.py", BUSY))
    program.expect("ready")
    for _ in range(200):
        result = project.stacks(program.pid)
        assert (result.status, result.codes, len(result.of("stack")) > 32) == (0, [], True)
    for number in range(20):
        result = project.attach(program.pid, *["-b", at("add")] * (number % 2))
        assert (result.status, result.codes, len(result.stops)) == (0, [], 1)
    program.say()
    results = eval(program.expect(r"\[.*\]\n").group())
    assert (program.process.wait(), len(results)) == (0, 32)
    for seed, (rounds, found) in results:
        digest = bytes([seed])
        for _ in range(rounds):
            digest = hashlib.sha256(digest * 100).digest()
        assert digest.hex() == found


def test_a_thread_that_executes_another_program_meanwhile_hangs_nothing(project):
    source = project.write(
        "again.c",
        """
        #include <pthread.h>
        #include <unistd.h>
        static void* idle(void* argv) { return argv ? (void*)(long)execv(*(char**)argv, argv) : (void*)(long)pause(); }
        int main(int argc, char** argv) {
            pthread_t thread;
            for (int i = 0; i <= 30; ++i) pthread_create(&thread, 0, idle, i == 30 ? argv : 0);
            return pause();
        }
        """,
    )
    project.python = project.folder / "again"
    subprocess.run(["gcc", "-pthread", source, "-o", project.python], check=True)
    program = project.bystander()
    assert {project.stacks(program.pid).status for _ in range(150)} <= {0, 1}
    assert program.process.poll() is None
