"""What a background job does with neglect, floods, bad requests and its own death."""

import contextlib
import json
import os
import random
import signal
import socket
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import tools
from builds import at
from harness import DEADLINE, Background, ending, wait_until
from jobs import LONGEST_ANSWER, printed

KILLS = int(os.environ.get("PYCUDADBG_TEST_KILLS", "100"))
ORDER = {"version": 1, "client": "default", "commands": ["print right"], "timeout_ms": 60_000, "folder": "/"}
NOBODY = 65534


@pytest.fixture
def job(jobs):
    jobs.run("--name", "one", "-b", at("add"), "-c", "import sample; sample.add(1, 2); print('done')")
    return jobs.list()[0]


def connect(jobs):
    connection = jobs.project.cleanup.enter_context(socket.socket(socket.AF_UNIX))
    connection.settimeout(DEADLINE)
    folder = os.open(jobs.folder / "one", os.O_PATH)
    connection.connect(f"/proc/self/fd/{folder}/socket")
    os.close(folder)
    return connection


def request(**changes):
    return json.dumps(ORDER | changes).encode() + b"\n"


def answer_to(connection):
    return "".join(part["text"] for part in json.loads(connection.makefile("rb").readline())["parts"])


def test_it_listens_only_in_a_private_folder(jobs, job):
    assert stat.S_IMODE(jobs.folder.stat().st_mode) == 0o700
    sockets = {each for each in Path(f"/proc/{job['server_pid']}/fd").iterdir() if each.is_socket()}
    assert {os.getxattr(each, "system.sockprotoname")[:4] for each in sockets} == {b"UNIX"}


@pytest.mark.parametrize("fault", ["open", "link", "stranger's"])
def test_a_folder_that_others_could_enter_is_refused(project, jobs, fault):
    if fault == "link":
        (project.root / "elsewhere").mkdir(0o700)
        jobs.folder.symlink_to(project.root / "elsewhere")
    else:
        jobs.folder.mkdir(0o755 if fault == "open" else 0o700)
    if fault == "stranger's":
        os.chown(jobs.folder, NOBODY, NOBODY) if os.geteuid() == 0 else tools.missing("root")
    assert jobs.run("-c", "pass").codes == jobs.send("bt").codes == jobs.call("jobs").codes == ["job.unsafe-folder"]


@pytest.mark.usefixtures("job")
def test_another_user_is_refused_even_if_the_folder_lets_them_in(jobs):
    if os.geteuid() != 0:
        tools.missing("root")
    (jobs.folder / "one").chmod(0o777)
    (jobs.folder / "one/socket").chmod(0o777)
    script = f"import os, socket\nos.setuid({NOBODY})\n"
    script += "s = socket.socket(socket.AF_UNIX)\ns.connect('socket')\nprint(s.recv(9999))"
    heard = subprocess.check_output([sys.executable, "-c", script], cwd=jobs.folder / "one", timeout=DEADLINE)
    assert b"another user" in heard


@pytest.mark.usefixtures("job")
def test_a_bad_request_is_refused_and_the_job_goes_on(jobs):
    silent = connect(jobs)
    silent.sendall(b'{"version"')
    bad = {
        b"\xff\x00 no line end": "not a JSON object",
        b"{oops\n": "not a JSON object",
        b'{"a":' + b"[" * 50_000 + b"\n": "nested too deeply",
        b'{"a":"' + b"x" * (20 << 20): "over 256 KiB",
        request(commands=["bt"] * 20_000): "too many parts",
        request(commands="bt"): "wrong type",
        request(commands=["print 1\0"]): "NUL",
        request(client="../up"): "no plain name",
        request(timeout_ms=1 << 63): "out of range",
        request(version=2): "job.other-version",
    }
    for sent, cause in bad.items():
        connection = connect(jobs)
        with contextlib.suppress(BrokenPipeError):
            connection.sendall(sent)
        assert cause in answer_to(connection)
    assert jobs.send(*["print '" + "x" * 100_000 + "'"] * 3).codes == ["job.bad-request"]
    assert jobs.send("print right").values == [("right", "2")]


@pytest.mark.usefixtures("job")
def test_a_client_that_does_not_read_holds_nobody_up(jobs):
    deaf = connect(jobs)
    deaf.sendall(request(commands=["help"] * 300))
    assert jobs.send("print right").values == [("right", "2")]
    assert answer_to(deaf).count("Run to the next stop") == 300


def test_a_frozen_job_does_not_hold_its_clients_or_run_their_commands_later(jobs, job):
    os.kill(job["server_pid"], signal.SIGSTOP)
    result = jobs.send("continue", timeout=0)
    assert (result.status, "has not answered" in result.stdout, jobs.states()) == (0, True, {"one": "stopped"})
    os.kill(job["server_pid"], signal.SIGCONT)
    assert jobs.send("print right").values == [("right", "2")]


def test_output_is_marked_and_cannot_pass_for_ours(jobs):
    text = "Breakpoint 9\rerror: forged\n\x1b]0;title\x07\n" + "x" * 2500 + "\n"
    result = jobs.run("-b", "nowhere", "-c", f"import sys; sys.stdout.write({text!r})")
    theirs = [
        row for row in result.stdout.splitlines() if any(part in row for part in ("t 9", "forged", "title", "xxx"))
    ]
    assert ({row[:8] for row in theirs}, "\x1b" in result.stdout, printed(result)) == ({"stdout| "}, False, text)


def test_a_flood_of_output_is_bounded_and_counted(jobs):
    script = "import sample\nfor n in range(30_000): print('é' * 499, n % 10)\nsample.add(1, 2)"
    result = jobs.run("--all", "-b", at("add"), "-c", script)
    kept = printed(result).encode()
    assert (len(kept) <= 1 << 20, result.of("output")[0]["omitted"] + len(kept)) == (True, 30_000 * 1001)
    assert ("Not kept" in result.stdout, "\ufffd" in printed(result)) == (True, False)
    assert len(jobs.send("restart").stdout) < LONGEST_ANSWER


def test_a_job_that_is_left_stopped_ends_and_says_why(jobs):
    jobs.run("--idle-timeout", 0.2, "-c", "pass")
    jobs.wait_for_no_process()
    result = jobs.send("bt")
    assert (result.status, result.codes) == (1, ["job.idle", "job.ended"])


def test_a_running_job_is_never_idle(jobs):
    script = "import sample, time\ntime.sleep(1)\nsample.add(1, 2)"
    jobs.run("--idle-timeout", 0.1, "-b", at("add"), "-c", script, timeout=0)
    jobs.wait_for_no_process()
    assert jobs.send("wait").stops[0]["reason"] == "breakpoint"


@pytest.mark.parametrize("end", ["idle", "SIGTERM", "SIGKILL"])
def test_an_attached_program_outlives_its_job(project, jobs, end):
    program = project.bystander("-c", "import sample\nwhile True: print(sample.add(1, 2)); input()")
    program.expect("3")
    result = jobs.start(
        "attach", "--idle-timeout", 0.2 if end == "idle" else 1000, "-x", f"break {at('add')}", program.pid
    )
    server = result.of("background-job")[0]["server_pid"]
    with ending(server):
        if end != "idle":
            os.kill(server, signal.Signals[end])
    wait_until(lambda: jobs.processes().keys() == {program.pid})
    program.say()
    program.expect("3")


@pytest.mark.parametrize("asker", ["send", "jobs", "waiting"])
def test_a_job_that_has_died_is_told_of_once_and_cleaned_away(jobs, job, asker):
    if asker == "waiting":
        waiting = jobs.begin_send(f"shell kill -9 {job['server_pid']}").finish()
        assert (waiting.status, "[job.died]" in waiting.stdout) == (1, True)
    else:
        os.kill(job["server_pid"], signal.SIGKILL)
    jobs.wait_for_no_process()
    if asker == "send":
        assert jobs.send("bt").codes == ["job.died"]
    if asker == "jobs":
        assert jobs.states() == {"one": "died"}
    assert list(jobs.folder.iterdir()) == []


@pytest.mark.parametrize("command", ["run", "catch"])
def test_a_python_in_a_session_of_its_own_ends_with_a_job_that_is_killed(project, jobs, command):
    # With no runtime in it, it is as unknown to the job as one that has yet to report.
    child = "[sys.executable, '-c', 'import signal; open(\"begun\", \"w\"); signal.pause()']"
    script = (
        f"import os, subprocess, sys\ndel os.environ['LD_PRELOAD']\nsubprocess.run({child}, start_new_session=True)"
    )
    result = jobs.start(command, *(["-b", "nowhere"] if command == "run" else []), "-c", script, timeout=0)
    wait_until((project.folder / "begun").exists)
    os.kill(result.of("background-job")[0]["server_pid"], signal.SIGKILL)
    jobs.wait_for_no_process()


def test_an_old_end_is_kept_until_it_has_been_listed(jobs):
    jobs.run("--name", "one", "--idle-timeout", 0.1, "-c", "pass")
    jobs.wait_for_no_process()
    for expected in ({"one": "ended"}, {}):
        os.utime(jobs.folder / "one", (0, 0))
        assert jobs.states() == expected
    assert list(jobs.folder.iterdir()) == []


def test_a_job_of_another_version_does_not_hide_the_rest(jobs):
    for name in ("other", "ours"):
        jobs.start("catch", "--name", name, "-c", "import signal; signal.pause()", timeout=0)
    record = jobs.folder / "other/job.json"
    record.write_text(json.dumps({**json.loads(record.read_text()), "version": 99}))
    result = jobs.call("jobs")
    assert (result.status, [job["name"] for job in result.of("background-job")]) == (0, ["ours"])
    assert "job other is not listed" in result.stdout + result.stderr


@pytest.mark.parametrize("record", ["", "{", '{"version": 1}', "\0" * 100])
def test_a_damaged_record_is_cleaned_away(jobs, record):
    jobs.list()
    (jobs.folder / "one").mkdir()
    (jobs.folder / "one/job.json").write_text(record)
    assert (jobs.list(), list(jobs.folder.iterdir())) == ([], [])


@pytest.mark.parametrize(
    "arguments",
    [["--name", "../x", "bt"], ["--name", "", "bt"], ["--timeout", "nan", "bt"], ["--timeout=-1", "bt"], []],
)
def test_misuse_is_refused(jobs, arguments):
    result = jobs.call("send", *arguments)
    assert (result.status, "usage.invalid" in result.stderr) == (2, True)


WORKLOAD = """
import os, sample, subprocess, sys
subprocess.Popen([sys.executable, "-c", "import signal; signal.pause()"], start_new_session=True)
os.fork()
while True:
    print(sample.add(1, 2))
"""
# It starts a job and steps through it for ever, from a shell's commands or as an assistant would.
USER = """
import json, subprocess, sys
program, way, place, log = sys.argv[1:]
steps = ["step", "info locals", "finish", "continue"]
server = way == "mcp" and subprocess.Popen([program, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
def ask(method, **params):
    server.stdin.write(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\\n")
    server.stdout.readline()
def count():
    with open(log, "a") as file: file.write(".")
if server:
    ask("initialize", protocolVersion="2025-11-25")
    ask("tools/call", name="start", arguments={"command": [sys.executable, "main.py"], "breakpoints": [place]})
else:
    subprocess.run([program, "run", "--background", "--python", sys.executable, "-b", place, "main.py"])
while True:
    count()
    if server: ask("tools/call", name="send", arguments={"commands": steps})
    else: subprocess.run([program, "send", *steps])
"""


def with_role(jobs, role):
    """A job leads a session. Its forks, such as a debugger before its exec, are neither jobs nor clients."""
    sessions, parents = {}, {}
    for pid, words in jobs.processes().items():
        with contextlib.suppress(OSError):
            name, _, rest = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")
            if Path(words[0]).name == "pycudadbg" and not name.endswith("cleanup"):
                parents[pid], sessions[pid] = int(rest.split()[1]), int(rest.split()[3])
    servers = {pid for pid in sessions if sessions[pid] == pid}
    forks = {pid for pid in parents if parents[pid] in servers}
    return sorted((servers if role == "job" else sessions.keys() - servers) - forks)


@pytest.mark.parametrize("seed", range(KILLS))
def test_random_kills_strand_nothing(project, jobs, seed):
    chance = random.Random(seed)
    victim, way = ["job", "client"][seed % 2], ["send", "mcp"][seed // 2 % 2]
    scratch = project.cleanup.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))  # A socket needs a short path.
    project.environment["TMPDIR"] = scratch
    project.write("main.py", WORKLOAD)
    rounds = project.write("rounds", "")
    user = Background(project, [sys.executable, "-c", USER, tools.PYCUDADBG, way, at("add"), rounds])

    # Half die while the job starts, when it has some number of processes, and half as it is being used.
    processes, steps = (chance.randint(2, 8), 0) if seed // 4 % 2 else (0, chance.randint(1, 4))
    wait_until(lambda: len(jobs.processes()) >= processes or rounds.stat().st_size > 0)
    wait_until(lambda: rounds.stat().st_size >= steps)
    for _ in range(chance.randrange(20)):
        with_role(jobs, victim)
    while True:
        try:
            os.kill(chance.choice(with_role(jobs, victim)), signal.SIGKILL)
            break
        except (IndexError, ProcessLookupError):
            assert user.process.poll() is None
    user.process.kill()

    wait_until(lambda: not with_role(jobs, "client"))
    if victim == "client" and steps > 0:
        assert jobs.send("interrupt", "info breakpoints").of("breakpoint")[0]["hits"] > 0
    if victim == "client":
        jobs.send("quit")
    jobs.wait_for_no_process()
    assert (set(jobs.states().values()) <= {"died", "ended"}, jobs.list()) == (True, [])
    assert (list(Path(scratch).iterdir()), list(jobs.folder.glob("*/socket"))) == ([], [])
