"""Times `catch` and `trace` on a launch, a wait, a replay and a training step, beside peers, and their memory."""

import argparse
import collections
import contextlib
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import builds
import fake_cuda
import tools
from harness import Project

# Each waits for its turn, so that all are timed in the same seconds and on the same cores.
WORKER = """
import os, sys, time, torch
from torch import nn
y = torch.zeros(8, device="cuda")
model = nn.TransformerEncoder(nn.TransformerEncoderLayer(512, 8, batch_first=True), 6).cuda()
optimizer = torch.optim.AdamW(model.parameters())
batch = torch.randn(128, 128, 512, device="cuda")

def launch():
    y.add_(1)

def wait():
    y.add_(1)[0].item()

def train(batch):
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    optimizer.step()

def small_step():
    train(batch[:8])

def large_step():
    train(batch)

def replay():
    graph.replay()

small_step()
graph = torch.cuda.CUDAGraph()
with torch.no_grad():
    model(batch[:1])
    with torch.cuda.graph(graph):
        model(batch[:1])
for thread in os.listdir("/proc/self/task"):
    os.sched_setaffinity(int(thread), sorted(os.sched_getaffinity(0))[-4:])
while order := input("\\nready\\n").split():
    work, count = globals()[order[0]], int(order[1])
    work()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        work()
    torch.cuda.synchronize()
    print("seconds", (time.perf_counter() - start) / count)
    if work is large_step:
        torch.cuda.empty_cache()  # Or all the workers would not fit in 80 GB.
"""
FAST_WAYS = {
    "bare": ([], {}),
    "core dump armed": ([], {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION": "1"}),  # The driver's share of `catch`.
    "catch": ([tools.PYCUDADBG, "catch", "--"], {}),
    "catch, no blocks": ([tools.PYCUDADBG, "catch", "--no-allocations", "--"], {}),
    "trace": ([tools.PYCUDADBG, "trace", "--"], {}),
}
OWN_COST = """
import fake, timeit
def under(frames):
    if frames:
        return under(frames - 1)
    return min(timeit.repeat(lambda: fake.runtime.launch_many(fake.OTHER, 10_000), number=1, repeat=100))
print(under(24) * 1e9 / 10_000)
"""
GROWTH = """
import ctypes, os, re
{launcher}
done = 0
for total in (1_000_000, 10_000_000):
    launch(total - done)
    done = total
    for pid in (os.getpid(), os.getppid()):
        print(re.search(r"VmHWM:\\s*(\\d+)", open(f"/proc/{{pid}}/status").read())[1])
"""


class Worker:
    def __init__(self, stack, command, environment, folder):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = stack.enter_context(
            subprocess.Popen(command, env=os.environ | environment, cwd=folder, text=True, **pipes)
        )

    def wait(self):
        return "".join(
            iter(lambda: self.process.stdout.readline() or sys.exit(f"{self.process.args} ended"), "ready\n")
        )

    def time(self, work, count):
        print(work, count, file=self.process.stdin, flush=True)
        return float(re.search(r"seconds (\S+)", self.wait())[1])


def slow_ways():
    return {
        "blocking": ([], {"CUDA_LAUNCH_BLOCKING": "1"}),
        "cuda-gdb": ([tools.program("cuda-gdb"), "-batch", "-ex", "run", "--args"], {}),
        "compute-sanitizer": ([tools.program("compute-sanitizer")], {}),
    }


def compare(folder, runs, ways, peers):
    chance = random.Random(0)
    program = [tools.torch_python(), "worker.py"]
    (folder / "worker.py").write_text(WORKER)
    with contextlib.ExitStack() as stack:
        workers = [
            (name, Worker(stack, [*prefix, *program], environment, folder))
            for name, (prefix, environment) in [*ways.items()] * 4 + [*peers.items()]
        ]
        for _, worker in workers:
            worker.wait()
        works = [("launch", 1000, runs), ("wait", 300, runs), ("replay", 20, runs), ("small_step", 2, runs)]
        works.append(("large_step", 1, runs // 8))
        for work, count, rounds in works:
            turns = []
            for turn in range(max(rounds, 3)):
                seconds = collections.defaultdict(list)
                for name, worker in chance.sample(workers, len(workers)):
                    if name in ways or (turn < 3 and (work == "launch" or name != "compute-sanitizer")):
                        seconds[name].append(worker.time(work, count))
                turns.append({name: statistics.median(each) for name, each in seconds.items()})
            for name in turns[0]:
                microseconds = 1e6 * statistics.median(turn[name] for turn in turns if name in turn)
                low, ratio, high = statistics.quantiles([turn[name] / turn["bare"] for turn in turns if name in turn])
                print(
                    f"{work:12}{name:20}{microseconds:10.2f} us {ratio:7.3f}x ({low:.3f} to {high:.3f})",
                    flush=True,
                )


def own_cost(project):
    """The tests' driver does no work, so the difference is the interposer's alone."""
    fake_cuda.install(project)
    project.write("own_cost.py", OWN_COST)
    ways = {"bare": [project.python], **{name: project.watch_command(name) for name in ("catch", "trace")}}
    for name, command in ways.items():
        done = subprocess.run([*command, "own_cost.py"], cwd=project.folder, capture_output=True, text=True, check=True)
        print(f"{name}: {float(done.stdout):.0f} ns a launch on the tests' driver, under 30 Python frames", flush=True)


def growth(project):
    if tools.HAS_GPU:
        project.add(builds.kernels(("-O2", "-lineinfo"), "faults"))
        launcher = "launch = ctypes.CDLL('./libfaults.so').launch_idle"
    else:
        fake_cuda.install(project)
        launcher = "import fake; launch = lambda count: fake.runtime.launch_many(fake.OTHER, count)"
    project.write("growth.py", GROWTH.format(launcher=launcher))
    for command in ("catch", "trace"):
        done = subprocess.run(
            project.watch_command(command, "growth.py"), cwd=project.folder, capture_output=True, text=True, check=True
        )
        sizes = [f"{int(kilobytes) / 1024:.1f}" for kilobytes in done.stdout.split()]
        print(
            f"{command}: peak MiB at 1 and 10 million launches: program {sizes[::2]}, ours {sizes[1::2]}",
            flush=True,
        )
    print(json.dumps([record for record in project.records() if record["type"] in ("kernel", "trace")]))


def report_delay(project):
    """From the planted fault, which the program waits for at once, to the end of the report."""
    project.python = tools.torch_python()
    project.add(builds.kernels(("-O2", "-lineinfo"), "layers"))
    source = (builds.PROGRAMS / "layered_model.py").read_text()
    planting = "places[thread : thread + 1].fill_(WILD)"
    project.write("model.py", source.replace(planting, f"torch.cuda.synchronize(); print('planted'); {planting}"))
    for command in ("catch", "run"):
        start = project.start_catch if command == "catch" else project.start
        run = start("model.py", "gather", 17, 40, 777, "graph", stderr=subprocess.STDOUT)
        run.expect("planted")
        planted = time.perf_counter()
        run.expect("Its arguments")
        print(f"{command}: the report came {time.perf_counter() - planted:.2f} s after the fault", flush=True)
        run.process.communicate()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40)
    parts = ["time", "peers", "own", "memory", "report"]
    parser.add_argument("--parts", nargs="+", default=parts, choices=parts)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as cleanup:
        if "time" in options.parts and tools.HAS_GPU:
            compare(Path(folder), options.runs, FAST_WAYS, slow_ways() if "peers" in options.parts else {})
        if "own" in options.parts:
            own_cost(Project(Path(tempfile.mkdtemp(dir=folder)), cleanup))
        if "report" in options.parts and tools.HAS_GPU:
            report_delay(Project(Path(tempfile.mkdtemp(dir=folder)), cleanup))
        if "memory" in options.parts:
            print("On the GPU:" if tools.HAS_GPU else "There is no GPU, so on the tests' driver:")
            growth(Project(Path(folder), cleanup))


if __name__ == "__main__":
    main()
