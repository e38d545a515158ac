"""Times `send` as a whole process, and watches a background job's memory under many commands and much output."""

import argparse
import contextlib
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import builds
import tools
from harness import child_named, temporary_project
from jobs import Jobs

PROGRAM = """import sample, sys
while True:
    turn = 1
    sample.add(turn, 2)
    sys.stdout.write(("x" * 99 + "\\n") * sample.__dict__.get("lines", 0))
"""
ROUND = ["print turn", "bt", "continue", "print left", "info locals", "list", "up", "next", "info threads", "continue"]


def run(project, *command):
    subprocess.run(command, env=project.environment, cwd=project.folder, stdout=subprocess.DEVNULL, check=True)


def milliseconds(project, runs, commands):
    samples = {name: [] for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            start = time.perf_counter()
            run(project, *command)
            samples[name].append(1000 * (time.perf_counter() - start))
    return {name: statistics.median(each) for name, each in samples.items()}


def megabytes(pid):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()).group(1)) / 1024


def show_memory(label, server):
    debugger = child_named(server, "gdb")
    print(f"  {label:22} job {megabytes(server):5.1f} MB, debugger {megabytes(debugger):5.1f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    with temporary_project() as project:
        project.add(builds.sample())
        project.write("main.py", PROGRAM)
        jobs = Jobs(project)
        send = [tools.PYCUDADBG, "send"]
        breakpoints = ["-b", "main.py:4", "-b", builds.at("add")]
        run(project, tools.PYCUDADBG, "run", "--background", "--python", project.python, *breakpoints, "main.py")
        with contextlib.redirect_stdout(None):
            server = jobs.list()[0]["server_pid"]

        print(f"A whole process; median of {runs}")
        for language, expression in (("Python", "turn"), ("C++", "left")):
            commands = {"send": [*send, f"print {expression}"], "peer": [project.python, "-c", "pass"]}
            times = milliseconds(project, runs, commands)
            ours, peers = times["send"], times["peer"]
            print(f"  `print` in {language:7} {ours:5.1f} ms, {ours / peers:.2f}x `python -c pass`")
            run(project, *send, "continue")

        print("Resident memory")
        for count in range(1, 10_001):
            run(project, *send, ROUND[(count - 1) % len(ROUND)])
            if count in (1000, 5000, 10_000):
                show_memory(f"after {count} commands", server)
        run(project, *send, "print setattr(sample, 'lines', 1_000_000)", "delete 2")
        start = time.perf_counter()
        for tenths in range(1, 11):
            run(project, *send, "continue")
            if tenths in (1, 5, 10):
                show_memory(f"after {tenths / 10} GB printed", server)
        print(f"  The gigabyte took {time.perf_counter() - start:.1f} s")
        run(project, *send, "quit")


if __name__ == "__main__":
    main()
