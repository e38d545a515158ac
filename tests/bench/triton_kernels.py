"""On a GPU: start to a stop in a Triton kernel with cold caches, and what that breakpoint costs other kernels."""

import argparse
import contextlib
import os
import random
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import tools
from first_stop import SHOWN, measure
from launches import WORKER, Worker

KERNELS = """import torch, triton, triton.language as tl
@triton.jit
def softmax(rows_ptr, COLUMNS: tl.constexpr):
    places = rows_ptr + tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    row = tl.load(places)
    powers = tl.exp(row - tl.max(row))
    tl.store(places, powers / tl.sum(powers))
@triton.jit
def other(rows_ptr):
    tl.store(rows_ptr, 1)
rows = torch.ones(16384, 512, device="cuda")
def launch_other():
    other[(1,)](rows)
def launch_softmax():
    softmax[(len(rows),)](rows, 512)
"""
LINE = "main.py:7"


def compare_starts(folder, runs):
    ending = f"launch_softmax(); torch.cuda.synchronize(); print('{SHOWN}', flush=True); input()"
    (folder / "main.py").write_text(KERNELS + ending)
    python = tools.kernel_compilers_python()
    run = [tools.PYCUDADBG, "run", "--batch", "--python", python, "-x", "info breakpoints", "-x", "shell exec cat"]
    ways = {
        "no debugger": ([python, "main.py"], []),
        "a breakpoint": ([*run, "-b", LINE, "main.py"], [f"softmax at {LINE}"]),
        "a condition": ([*run, "-b", f"{LINE} if tl.program_id(0) == 16000", "main.py"], ["block (16000,0,0)"]),
    }
    seconds = {name: [] for name in ways}
    for _ in range(runs + 1):
        for name, (command, expected) in ways.items():
            os.environ["TRITON_CACHE_DIR"] = tempfile.mkdtemp(dir=folder)
            seconds[name].append(measure(command, folder, expected)[0])
    medians = {name: statistics.median(times[1:]) for name, times in seconds.items()}
    for name, median in medians.items():
        print(f"{name:15}{median:6.2f} s {median / medians['no debugger']:5.2f}x", flush=True)


def compare_launches(folder, rounds):
    (folder / "main.py").write_text(KERNELS + "launch_softmax()\n" + WORKER)
    program = [tools.kernel_compilers_python(), "main.py"]
    ways = {"bare": [], "run": [tools.PYCUDADBG, "run", "--batch", "-b", f"{LINE} if isnan(row)", "--"]}
    chance = random.Random(0)
    with contextlib.ExitStack() as stack:
        workers = [(name, Worker(stack, [*way, *program], {}, folder)) for name, way in [*ways.items()] * 3]
        for _, worker in workers:
            worker.wait()
        for work, count in (("launch_other", 500), ("small_step", 2), ("launch_softmax", 20)):
            turns = []
            for _ in range(rounds):
                times = [(name, worker.time(work, count)) for name, worker in chance.sample(workers, len(workers))]
                turns.append({way: statistics.median(each for name, each in times if name == way) for way in ways})
            low, ratio, high = statistics.quantiles([turn["run"] / turn["bare"] for turn in turns])
            microseconds = 1e6 * statistics.median(turn["bare"] for turn in turns)
            print(f"{work:15}{microseconds:10.2f} us alone, {ratio:.3f}x ({low:.3f} to {high:.3f})", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    if not tools.HAS_GPU:
        return print("There is no GPU, so nothing is timed.")
    with tempfile.TemporaryDirectory() as folder:
        compare_starts(Path(folder), runs)
        compare_launches(Path(folder), 4 * runs)
    return None


if __name__ == "__main__":
    main()
