"""Runs pycudadbg in a project folder, with or without a terminal, and waits on what it does."""

import contextlib
import ctypes
import fcntl
import json
import os
import pty
import re
import select
import shlex
import signal
import struct
import subprocess
import sys
import tempfile
import termios
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import builds
import tools

DEADLINE = int(os.environ.get("PYCUDADBG_TEST_DEADLINE", "120"))
PR_SET_PTRACER = 0x59616D61
SYS_PIDFD_OPEN = 434
PROMPT = r"\(pycudadbg\) "

# Runs the rest of the command line under a seccomp filter that answers ptrace (101) with EPERM.
FORBID_PTRACE = """
import ctypes, os, struct, sys
rules = [(0x20, 0, 0, 0), (0x15, 0, 1, 101), (0x06, 0, 0, 0x50001), (0x06, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0 and prctl(22, 2, struct.pack("HP", len(rules), ctypes.addressof(code)), 0, 0) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str
    records: list

    def of(self, kind):
        return [record for record in self.records if record["type"] == kind]

    @property
    def stops(self):
        return self.of("stop")

    @property
    def values(self):
        return [(record["expression"], record["value"]) for record in self.of("value")]

    @property
    def codes(self):
        return [record["code"] for record in self.of("finding") if record["status"] != "ok"]

    def finding(self, code):
        (found,) = [record for record in self.of("finding") if record["code"] == code]
        return f"{found['cause']}\n{found['remedy']}"


def user_frames(record):
    return [(frame["language"], frame["function"]) for frame in record["frames"] if frame["user"]]


def place(frame):
    return Path(frame["file"]).name, frame["line"]


def user_place(record):
    return place(next(frame for frame in record["frames"] if frame["user"]))


def commands(*lines):
    return [word for line in lines for word in ("-x", line)]


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def child_named(pid, part):
    (found,) = [child for child in children(pid) if part in Path(f"/proc/{child}/comm").read_text()]
    return found


def wait_until(holds):
    """For what /proc says, as that gives no notice of a change."""
    deadline = time.monotonic() + DEADLINE
    while not holds():
        assert time.monotonic() < deadline
        os.sched_yield()


def process_handle(pid):
    """As os.pidfd_open, which conda-forge's Pythons lack."""
    handle = ctypes.CDLL(None, use_errno=True).syscall(SYS_PIDFD_OPEN, pid, 0)
    if handle < 0:
        raise OSError(ctypes.get_errno(), "pidfd_open")
    return handle


@contextlib.contextmanager
def ending(*pids):
    """Fails unless each process has ended by the time that the block has."""
    handles = {}
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            handles[pid] = process_handle(pid)
    yield
    for pid, handle in handles.items():
        has_ended = select.select([handle], [], [], DEADLINE)[0]
        os.close(handle)
        assert has_ended, f"process {pid} is still there"


class Reader:
    """Collects a stream's text, and waits for patterns in it."""

    def __init__(self, descriptor):
        self.descriptor = descriptor
        self.received = b""
        self.position = 0

    @property
    def text(self):
        return self.received.decode(errors="replace")

    def read(self, seconds=DEADLINE):
        """Empty if nothing comes."""
        return os.read(self.descriptor, 65536) if select.select([self.descriptor], [], [], seconds)[0] else b""

    def expect(self, pattern):
        deadline = time.monotonic() + DEADLINE
        while not (match := re.compile(pattern).search(self.text, self.position)):
            chunk = self.read(max(0, deadline - time.monotonic()))
            assert chunk, f"{pattern!r} never came after:\n{self.text}"
            self.received += chunk
        self.position = match.end()
        return match


class Background(Reader):
    """A batch run, whose stdout can be waited on."""

    def __init__(self, project, command, **options):
        self.project = project
        self.process = subprocess.Popen(
            [str(word) for word in command],
            **{
                "cwd": project.folder,
                "env": project.environment,
                "stdin": subprocess.PIPE,
                "stdout": subprocess.PIPE,
                "stderr": subprocess.PIPE,
                "start_new_session": True,
                **options,
            },
        )
        self.pid = self.process.pid
        project.cleanup.callback(self.process.kill)
        super().__init__(self.process.stdout.fileno())

    def finish(self, stdin=b""):
        stdout, stderr = self.process.communicate(stdin, timeout=DEADLINE)
        text = stderr.decode(errors="replace")
        print(text[-6000:], file=sys.stderr)
        return Result(
            self.process.returncode, self.text + stdout.decode(errors="replace"), text, self.project.records()
        )


class Bystander(Reader):
    """A program that was started normally. It admits any debugger, so that this machine's Yama has no say."""

    def __init__(self, project, command):
        self.process = subprocess.Popen(
            [str(word) for word in command],
            cwd=project.folder,
            env=project.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
            preexec_fn=lambda: ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(-1)),
        )
        self.pid = self.process.pid
        project.cleanup.callback(self.close)
        super().__init__(self.process.stdout.fileno())

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.process.communicate()

    def say(self, line=""):
        self.process.stdin.write(f"{line}\n".encode())


class Terminal(Reader):
    """A run on a terminal of its own, under a shell that reports its status and then stays."""

    def __init__(self, project, command, job_control=False):
        master, self.device = pty.openpty()
        super().__init__(master)
        fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
        self.original_modes = self.modes()
        report = 'echo "status=$?."'
        resume = f"read -r next; fg; {report}" if job_control else ":"
        script = f"trap : INT; {shlex.join(map(str, command))}; {report}"
        self.shell = subprocess.Popen(
            ["setsid", "--ctty", "bash", "-mc" if job_control else "-c", f"{script}; {resume}; exec sleep infinity"],
            cwd=project.folder,
            env=project.environment,
            stdin=self.device,
            stdout=self.device,
            stderr=self.device,
        )
        project.cleanup.callback(self.close)

    def close(self):
        print(self.text[-6000:], file=sys.stderr)
        with contextlib.suppress(OSError):
            for child in children(self.shell.pid):
                os.kill(child, signal.SIGKILL)
        self.shell.kill()
        self.shell.wait()
        os.close(self.descriptor)
        os.close(self.device)

    @property
    def pid(self):
        return child_named(self.shell.pid, "pycudadbg")

    def modes(self):
        return termios.tcgetattr(self.device)

    def type(self, keys):
        os.write(self.descriptor, keys.encode())

    def enter(self, line):
        self.expect(PROMPT)
        self.type(line + "\n")

    def status(self):
        return int(self.expect(r"status=(\d+)\.").group(1))


class Project:
    def __init__(self, root, cleanup):
        self.root = root
        self.folder = root / "project"
        self.folder.mkdir()
        self.cleanup = cleanup
        self.python = sys.executable
        self.debugger = tools.DEBUGGER
        self.json = root / "events.jsonl"
        self.log = root / "debugger.log"
        self.environment = {
            name: value for name, value in os.environ.items() if name not in ("VIRTUAL_ENV", "CONDA_PREFIX")
        } | {"NO_COLOR": "1", "TERM": "xterm", "XDG_STATE_HOME": str(root / "state"), "PYTHONUNBUFFERED": "1"}

    def write(self, name, text, executable=False):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        if executable:
            path.chmod(0o755)
        return path

    def add(self, library, name=None):
        path = self.folder / (name or library.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(library.read_bytes())
        return path

    def start_gdb_with(self, script):
        wrapper = f'#!/bin/sh\nexec "{tools.program("gdb")}" -ix "{self.write("start.gdb", script)}" "$@"'
        self.debugger = self.write("wrapped-gdb", wrapper, executable=True)

    def compile(self, name, text, *flags):
        """Writes a source, and builds it for debugging as a library for ctypes: libkinds.so from kinds.cpp."""
        source = self.write(name, text)
        library = source.with_name(f"lib{source.stem}.so")
        subprocess.run([tools.COMPILER, "-shared", "-fPIC", *builds.DEBUG, *flags, source, "-o", library], check=True)
        return library

    def command(self, arguments):
        interpreter = ["--python", self.python] if self.python else []
        options = ["--debugger", self.debugger, *interpreter, "--json", self.json, "--log", self.log]
        return [str(word) for word in (tools.PYCUDADBG, "run", *options, *arguments)]

    def records(self):
        return [json.loads(line) for line in self.json.read_bytes().splitlines()] if self.json.exists() else []

    def start(self, *arguments, **options):
        return Background(self, self.command(arguments), **options)

    def run(self, *arguments, stdin=b"", **options):
        return self.start(*arguments, **options).finish(stdin)

    def start_build(self, *arguments):
        return Background(self, [tools.PYCUDADBG, "build", "--python", self.python, "--json", self.json, *arguments])

    def build(self, *arguments):
        return self.start_build(*arguments).finish()

    def bystander(self, *arguments, wrapper=()):
        return Bystander(self, [*wrapper, self.python, *arguments])

    def attach_command(self, *arguments):
        options = ["--debugger", self.debugger, "--json", self.json, "--log", self.log]
        return [tools.PYCUDADBG, "attach", *options, *arguments]

    def start_attach(self, *arguments, **options):
        return Background(self, self.attach_command(*arguments), **options)

    def attach(self, *arguments):
        return self.start_attach(*arguments).finish()

    def tool(self, command, *arguments):
        return Background(self, [tools.PYCUDADBG, command, "--json", self.json, *arguments]).finish()

    def watch_command(self, command, *arguments):
        return [
            str(word) for word in (tools.PYCUDADBG, command, "--python", self.python, "--json", self.json, *arguments)
        ]

    def trace(self, *arguments, **options):
        return Background(self, self.watch_command("trace", *arguments), **options).finish()

    def start_catch(self, *arguments, **options):
        return Background(self, self.watch_command("catch", *arguments), **options)

    def catch(self, *arguments, **options):
        return self.start_catch(*arguments, **options).finish()

    def inspect(self, *arguments):
        return self.tool("inspect", "--debugger", self.debugger, "--log", self.log, *arguments)

    def stacks(self, *arguments):
        return self.tool("stacks", *arguments)

    def doctor(self, *arguments):
        interpreter = ["--python", self.python] if self.python else []
        return self.tool("doctor", *interpreter, *arguments)

    def on_terminal(self, *arguments, **options):
        return Terminal(self, self.command(arguments), **options)


@contextlib.contextmanager
def temporary_project():
    """For the benchmarks, which have no fixtures."""
    with tempfile.TemporaryDirectory() as root, contextlib.ExitStack() as cleanup:
        yield Project(Path(root), cleanup)
