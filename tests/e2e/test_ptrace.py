"""Each cause of "Operation not permitted", made for real. The kernel, `doctor`, `attach` and `stacks` must agree."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import tools
from harness import DEADLINE, FORBID_PTRACE

PYTHON = "/usr/bin/python3"  # Every user may run it.
SEIZE = "import ctypes, sys; sys.exit(ctypes.CDLL(None).ptrace(0x4206, int(sys.argv[1]), 0, 0) != 0)"
NO_CAPABILITY = ["setpriv", "--bounding-set=-sys_ptrace"]
USER_NAMESPACE = ["unshare", "--map-root-user"]
SECCOMP = [PYTHON, "-c", FORBID_PTRACE, "/usr/bin/env"]
UNDUMPABLE = "libc.prctl(4, 0, 0, 0, 0)"


def user(uid, gid=None):
    return ["setpriv", f"--reuid={uid}", f"--regid={gid or uid}", "--clear-groups"]


ALICE, BOB = user(60001), user(60002)
WITH_CAPABILITY = [*ALICE, "--inh-caps=+sys_ptrace", "--ambient-caps=+sys_ptrace"]


@pytest.fixture(scope="module")
def program():
    """A copy of pycudadbg that other users can run."""
    if os.geteuid() != 0:
        tools.missing("root, which makes other users,")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        shutil.copytree(tools.PYCUDADBG.resolve().parents[1] / "lib/pycudadbg", Path(folder, "lib/pycudadbg"))
        Path(folder, "bin").mkdir()
        yield shutil.copy(tools.PYCUDADBG, Path(folder, "bin"))


@contextlib.contextmanager
def running(wrapper, statement="pass"):
    """It admits any debugger, so that this machine's Yama has no say."""
    code = (
        f"import ctypes, os, sys; libc = ctypes.CDLL(None); {statement}; libc.prctl(0x59616D61, ctypes.c_long(-1))\n"
        "print(os.readlink('/proc/self'), flush=True); sys.stdin.read()"
    )
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*wrapper, PYTHON, "-c", code], cwd="/", **streams) as process:
        yield int(process.stdout.readline())


def invoke(program, wrapper, command, *arguments):
    words = [*wrapper, program, command, "--json", "-", *map(str, arguments)]
    environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/cuda/bin", "HOME": "/"}
    result = subprocess.run(words, cwd="/", env=environment, capture_output=True, timeout=DEADLINE, check=False)
    print(result.stderr.decode())
    return result.returncode, [json.loads(line) for line in result.stdout.splitlines()]


def causes(records):
    return [
        record for record in records if record.get("code", "").startswith("ptrace.") and record["status"] == "error"
    ]


def check_all_agree(program, wrapper, pid, expected):
    may_attach = subprocess.run([*wrapper, PYTHON, "-c", SEIZE, str(pid)], cwd="/", check=False).returncode == 0
    assert may_attach == (not expected)
    for command, *arguments in (["doctor", "--pid"], ["attach"], ["stacks"]):
        status, records = invoke(program, wrapper, command, *arguments, pid)
        assert [record["code"] for record in causes(records)] == [f"ptrace.{name}" for name in expected], command
        assert status == (1 if expected else 0)
        languages = {frame["language"] for record in records for frame in record.get("frames", [])}
        assert ("python" in languages) == (may_attach and command != "doctor")
    return " ".join(f"{record['cause']} {record['remedy']}" for record in causes(records))


@pytest.mark.parametrize(
    ("debugger", "target", "statement", "expected"),
    [
        (ALICE, ALICE, "pass", []),
        ([], ALICE, UNDUMPABLE, []),
        (WITH_CAPABILITY, BOB, "pass", []),
        (NO_CAPABILITY, NO_CAPABILITY, "pass", []),
        (ALICE, [*ALICE, *USER_NAMESPACE], "pass", []),
        (ALICE, [*ALICE, *USER_NAMESPACE, "--pid", "--fork"], "pass", []),
        (ALICE, BOB, "pass", ["different-user"]),
        (ALICE, user(60001, 60002), "pass", ["different-user"]),
        (ALICE, [], "os.setresgid(*[60001] * 3); os.setresuid(60001, 60001, 0)", ["different-user", "not-dumpable"]),
        (NO_CAPABILITY, ALICE, "pass", ["different-user", "missing-capability"]),
        (NO_CAPABILITY, [], "pass", ["missing-capability"]),
        (ALICE, WITH_CAPABILITY, "pass", ["missing-capability"]),
        (ALICE, ALICE, UNDUMPABLE, ["not-dumpable"]),
        (SECCOMP, [], "pass", ["seccomp"]),
        ([*ALICE, *SECCOMP], BOB, "pass", ["different-user", "seccomp"]),
        ([*ALICE, *USER_NAMESPACE], ALICE, "pass", ["user-namespace"]),
        ([*ALICE, *USER_NAMESPACE], [*ALICE, *USER_NAMESPACE], "pass", ["user-namespace"]),
        (["unshare", "--pid", "--fork"], [], "pass", ["pid-namespace"]),
    ],
)
def test_a_proven_cause(program, debugger, target, statement, expected):
    with running(target, statement) as pid:
        assert "guess" not in check_all_agree(program, debugger, pid, expected)


@pytest.mark.parametrize(
    ("wrapper", "statement", "expected"),
    [(NO_CAPABILITY, UNDUMPABLE, "not-dumpable"), (USER_NAMESPACE, "pass", "user-namespace")],
)
def test_a_cause_that_cannot_be_proved_is_called_a_guess(program, wrapper, statement, expected):
    with running(wrapper, statement) as pid:
        assert "this is a guess" in check_all_agree(program, wrapper, pid, [expected])


def test_another_tracer_is_named(program):
    with running([tools.program("strace"), "-o", os.devnull]) as pid:
        assert "strace (process" in check_all_agree(program, [], pid, ["already-traced"])


def test_a_zombie_and_then_no_process(program):
    process = subprocess.Popen(["true"])
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    check_all_agree(program, [], process.pid, ["zombie"])
    process.wait()
    check_all_agree(program, [], process.pid, ["no-such-process"])


def test_an_id_from_another_pid_namespace(program):
    namespace = ["unshare", "--pid", "--fork", "--mount-proc"]
    with running([]) as pid:
        assert "ids from the host" in check_all_agree(program, namespace, pid, ["no-such-process"])

    unused = next(pid for pid in range(32000, 300, -1) if not Path(f"/proc/{pid}").exists())
    as_unused = ["sh", "-c", f'echo {unused - 1} > /proc/sys/kernel/ns_last_pid; "$@"; true', "sh"]
    with running([*namespace, *as_unused]) as inner:
        assert "here the process is" in check_all_agree(program, [], inner, ["no-such-process"])


def test_the_doctor_tries_on_a_child_of_its_own(program):
    status, records = invoke(program, ALICE, "doctor", "--python", PYTHON)
    assert (status, "`run` will work" in [record.get("cause") for record in records]) == (0, True)

    for wrapper, code in ((SECCOMP, "seccomp"), (["strace", "-f", "-o", os.devnull], "already-traced")):
        status, records = invoke(program, wrapper, "doctor", "--python", PYTHON)
        assert (status, records[1]["code"]) == (1, f"ptrace.{code}")
        assert records[1]["cause"].startswith("neither `run` nor attaching will work")
