"""Background jobs, as a script sees them."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import tools
from harness import DEADLINE, Background, Result, wait_until

LONGEST_ANSWER = 6000


def processes_with(assignment):
    """By pid, the words of each live process that has this in its environment."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if assignment.encode() in (process / "environ").read_bytes().split(b"\0"):
                found[int(process.name)] = (process / "cmdline").read_text(errors="replace").split("\0")
    return found


class Jobs:
    """They have a folder of their own, and end with the test."""

    def __init__(self, project):
        self.project = project
        runtime = project.root / "runtime"
        runtime.mkdir()
        self.folder = runtime / f"pycudadbg-jobs-{os.geteuid()}"
        project.environment["XDG_RUNTIME_DIR"] = str(runtime)
        self.mark = f"XDG_RUNTIME_DIR={runtime}"
        self.calls = 0
        project.cleanup.callback(self.close)

    def close(self):
        for record in self.folder.glob("*/job.json"):
            with contextlib.suppress(OSError, ValueError, KeyError):
                server = json.loads(record.read_text())["job"]["server_pid"]
                if server in self.processes():
                    os.kill(server, signal.SIGKILL)

    def processes(self):
        return processes_with(self.mark)

    def call(self, command, *arguments, **options):
        """Its output must reach its end though the job lives on."""
        self.calls += 1
        records = self.project.root / f"call-{self.calls}.jsonl"
        ran = subprocess.run(
            [str(word) for word in (tools.PYCUDADBG, command, "--json", records, *arguments)],
            **{"cwd": self.project.folder, "env": self.project.environment, "input": "", **options},
            capture_output=True,
            text=True,
            timeout=DEADLINE + 10,
            check=False,
        )
        print(f"$ {command} {arguments}"[:300], (ran.stdout + ran.stderr)[:8000], sep="\n")
        lines = records.read_bytes().splitlines() if records.exists() else []
        return Result(ran.returncode, ran.stdout, ran.stderr, [json.loads(line) for line in lines])

    def start(self, command, *arguments, timeout=DEADLINE, **options):
        debugging = [] if command == "catch" else ["--debugger", self.project.debugger]
        launching = ["--python", self.project.python] if command in ("run", "catch") else []
        return self.call(command, "--background", "--timeout", timeout, *debugging, *launching, *arguments, **options)

    def run(self, *arguments, **options):
        return self.start("run", *arguments, **options)

    def send(self, *arguments, timeout=DEADLINE):
        return self.call("send", "--timeout", timeout, *arguments)

    def begin_send(self, *arguments):
        return Background(self.project, [tools.PYCUDADBG, "send", "--timeout", DEADLINE, *arguments])

    def list(self):
        return self.call("jobs").of("background-job")

    def states(self):
        return {job["name"]: job["state"] for job in self.list()}

    def wait_for_no_process(self):
        wait_until(lambda: not self.processes())


def printed(result, stream="stdout"):
    return "".join(record["text"] for record in result.of("output") if record["stream"] == stream)


def locals_in(result):
    return {each["expression"]: each["value"] for each in result.of("locals")[-1]["values"]}
