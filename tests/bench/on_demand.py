"""On a GPU: what `run` costs until the stop and after it, and a kernel's condition beside cuda-gdb's own."""

import argparse
import contextlib
import random
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import builds
import freedom
import tools
from builds import at
from harness import commands, temporary_project
from launches import WORKER, Worker

OWN_KERNEL = """
import ctypes, freedom
own = ctypes.CDLL("./libconditions.so")
own.prepare(256)
launch_own = own.launch
def never_called():
    pass
def stop_in_kernel():
    own.launch_idle()
    freedom.wait_while(freedom.gpu_is_debugged)
"""
UNREACHED = ["-b", "worker.py:7", "-b", at("report"), "-b", at("idle_kernel")]
CONDITION = """
import ctypes, sys, time
own = ctypes.CDLL("./libconditions.so")
own.prepare(int(sys.argv[1]))
own.launch_doubles(); own.report()
print("launching", flush=True)
own.launch()
own.report()
"""


def compare_speeds(project, runs):
    project.write("freedom.py", freedom.MODULE)
    (project.folder / "worker.py").write_text(OWN_KERNEL + WORKER)
    program = [tools.torch_python(), "worker.py"]
    run = [tools.PYCUDADBG, "run", "--batch"]
    ways = {
        "bare": [],
        "run": [*run, "--"],
        "run, unreached": [*run, *UNREACHED, "--"],
        "run, after a stop": [*run, *UNREACHED, *commands("continue", "continue", "continue"), "--"],
    }
    chance = random.Random(0)
    with contextlib.ExitStack() as stack:
        workers = [(name, Worker(stack, [*way, *program], {}, project.folder)) for name, way in [*ways.items()] * 3]
        for name, worker in workers:
            worker.wait()
            if name.endswith("stop"):
                worker.time("stop_in_kernel", 1)
        for work, count in (("launch", 1000), ("launch_own", 300), ("small_step", 2)):
            turns = []
            for _ in range(runs):
                times = [(name, worker.time(work, count)) for name, worker in chance.sample(workers, len(workers))]
                turns.append({way: statistics.median(each for name, each in times if name == way) for way in ways})
            for name in ways:
                low, ratio, high = statistics.quantiles([turn[name] / turn["bare"] for turn in turns])
                microseconds = 1e6 * statistics.median(turn[name] for turn in turns)
                print(f"{work:12}{name:20}{microseconds:10.2f} us {ratio:7.3f}x ({low:.3f} to {high:.3f})", flush=True)


def seconds_to_stop(command, folder, start_mark, patience):
    """From that line of its output to the value of `i`, and that value. None for both if it takes too long."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(
        ["timeout", "-s", "KILL", str(patience), *command], cwd=folder, text=True, **streams
    ) as process:
        for line in process.stdout:
            if line.startswith(start_mark):
                start = time.perf_counter()
            if value := re.match(r"(?:i|\$1) = (\d+)", line):
                seconds = time.perf_counter() - start
                process.communicate()
                return seconds, int(value[1])
    return None, None


def compare_conditions(project, patience):
    project.write("main.py", CONDITION)

    def condition(thread):
        return f"{at('weigh')} if i == {thread} && sizeof(x) == 4"

    for threads in (1 << 20, 1 << 24):
        # The launch before has had the copy compiled.
        command = [
            tools.PYCUDADBG,
            "run",
            "--batch",
            "-b",
            condition(threads - 1),
            "-x",
            "print i",
            "main.py",
            str(threads),
        ]
        seconds, thread = seconds_to_stop(command, project.folder, "launching", patience)
        print(f"compiled, the last of {threads} threads: {seconds:.2f} s to thread {thread}", flush=True)
    project.write("main.py", CONDITION.replace("own.launch_doubles(); ", ""))
    for threads in (1 << 12, 1 << 15):
        lines = ["set breakpoint pending on", f"break {condition(threads - 1)}", "run", "print i", "kill"]
        command = [tools.program("cuda-gdb"), "-batch", *[word for line in lines for word in ("-ex", line)]]
        seconds, thread = seconds_to_stop(
            [*command, "--args", sys.executable, "main.py", str(threads)], project.folder, "launching", patience
        )
        print(
            f"cuda-gdb, the last of {threads} threads: "
            + (f"{seconds:.2f} s to thread {thread}" if seconds else "too slow"),
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--parts", nargs="+", default=["speed", "conditions"], choices=["speed", "conditions"])
    options = parser.parse_args()
    if not tools.HAS_GPU:
        return print("There is no GPU, so nothing is timed.")
    with temporary_project() as project:
        builds.conditions_in(project)
        if "speed" in options.parts:
            compare_speeds(project, options.runs)
        if "conditions" in options.parts:
            compare_conditions(project, patience=60)
    return None


if __name__ == "__main__":
    main()
