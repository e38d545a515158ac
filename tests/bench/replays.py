"""Times `capture` until its launch, a replay of a large capture, and trying an edit, beside running the program."""

import argparse
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import builds
import launches
import tools
from captures import FOLDER, capture, edit, replay, replay_command
from harness import PROMPT, Terminal, temporary_project

NEVER = ["--hit", str(2**31 - 1)]
WAYS = {
    "bare": ([], {}),
    "capture, a name": ([tools.PYCUDADBG, "capture", "--kernel", "*gemm*", *NEVER, "--"], {}),
    "capture, a line": ([tools.PYCUDADBG, "capture", "--kernel", "*", "--from", "worker.py:9", *NEVER, "--"], {}),
}
LARGE = """
import os, re, sys, time, torch, lookup
n = int(sys.argv[1]) // 16
table, tokens, out = torch.rand(n, device="cuda"), torch.randint(n, (n,), device="cuda"), torch.rand(n, device="cuda")
unreached = torch.ones(20 << 30, dtype=torch.uint8, device="cuda")
torch.cuda.synchronize()
start = time.perf_counter()
lookup.launch(table.data_ptr(), tokens.data_ptr(), out.data_ptr(), n, n, 0)
print(time.perf_counter() - start, re.search(r"VmHWM:\\s*(\\d+)", open(f"/proc/{os.getppid()}/status").read())[1])
"""
GPT2 = """
import torch, lookup, triton, triton.language as tl
from transformers import GPT2Config, GPT2LMHeadModel

@triton.jit
def halve(source, target, block: tl.constexpr):
    offsets = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(target + offsets, tl.load(source + offsets) / 2)

model = GPT2LMHeadModel(GPT2Config()).cuda().bfloat16()
optimizer = torch.optim.AdamW(model.parameters())
table, weights = torch.rand(50257, device="cuda"), torch.empty(8, 1024, device="cuda")
for step in range(500):
    tokens = torch.randint(50257, (8, 1024), device="cuda")
    lookup.launch(table.data_ptr(), tokens.data_ptr(), weights.data_ptr(), len(table), tokens.numel(), 0)
    halve[(8,)](weights, weights, block=1024)
    optimizer.zero_grad()
    (model(tokens, labels=tokens).loss * weights.mean()).backward()
    optimizer.step()
torch.cuda.synchronize()
"""
PEAK_OF_CHILDREN = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def run_python(project, *arguments):
    command = [project.python, *map(str, arguments)]
    return subprocess.run(command, cwd=project.folder, env=project.environment, check=True, capture_output=True).stdout


def build_for_release(project):
    run_python(project, "setup.py", "build_ext", "--inplace")


def time_to_breakpoint(project):
    """And that of a restart."""
    start = time.perf_counter()
    terminal = Terminal(project, replay_command(project, "--build", "-b", "lookup.cu:7"))
    terminal.expect("Breakpoint 1, block")
    terminal.expect(PROMPT)
    first = time.perf_counter()
    terminal.type("restart\n")
    terminal.expect("Breakpoint 1, block")
    terminal.expect(PROMPT)
    again = time.perf_counter()
    terminal.type("quit\n")
    terminal.status()
    return first - start, again - first


def large_captures(project, runs):
    project.write("large.py", LARGE)
    assert project.build().status == 0
    for size in (1 << 30, 4 << 30):
        shutil.rmtree(project.folder / FOLDER, ignore_errors=True)
        seconds, peak = capture(project, "--kernel", "look_up", "large.py", size).stdout.split()
        start = time.perf_counter()
        checking = int(run_python(project, "-c", PEAK_OF_CHILDREN, *replay_command(project, "--check")))
        checked = time.perf_counter() - start
        first, again = map(statistics.median, zip(*(time_to_breakpoint(project) for _ in range(runs)), strict=True))
        print(
            f"{size >> 30} GiB: saved in {float(seconds):.1f} s with {int(peak) >> 10} MiB; "
            f"checked in {checked:.1f} s with {checking >> 10} MiB; "
            f"to a breakpoint {first:.2f} s, and by `restart` {again:.2f} s",
            flush=True,
        )


def edits(project, runs):
    project.write("gpt2.py", GPT2)
    kernels = {"look_up": ("lookup.cu", "table[row]"), "halve": ("gpt2.py", "tl.load(source + offsets)")}
    for kernel in kernels:
        capture(
            project,
            "--kernel",
            kernel,
            "--hit",
            3,
            "--out",
            kernel,
            project.write("short.py", GPT2.replace("500", "3")),
        )
    assert project.build().status == 0
    program = timed(lambda: run_python(project, "gpt2.py"))
    for kernel, (file, value) in kernels.items():
        replays, rebuilds = [], [0]
        for _ in range(runs):
            edit(project.folder / file.replace("gpt2", "short"), value, f"{value} * 2")
            replays.append(timed(lambda kernel=kernel: replay(project, "--build", "--check", folder=kernel)))
            assert project.records()[-2]["differences"]
        if file.endswith(".cu"):
            rebuilds = [timed(lambda: build_for_release(project))]
        ours, theirs = statistics.median(replays), program + rebuilds[0]
        print(
            f"{file}: an edit is checked in {ours:.1f} s, against {rebuilds[0]:.1f} s to build "
            f"and {program:.1f} s to run: {theirs / ours:.1f}x",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parts = ["speed", "size", "edit"]
    parser.add_argument("--parts", nargs="+", default=parts, choices=parts)
    options = parser.parse_args()
    if not tools.HAS_GPU:
        print("replays: there is no GPU")
        return
    with temporary_project() as project:
        project.python = tools.torch_python()
        if "speed" in options.parts:
            launches.compare(project.folder, 8 * options.runs, WAYS, {})
        shutil.copytree(builds.PROGRAMS / "replayed", project.folder, dirs_exist_ok=True)
        if options.parts != ["speed"]:
            build_for_release(project)
        if "size" in options.parts:
            large_captures(project, options.runs)
        if "edit" in options.parts:
            edits(project, options.runs)


if __name__ == "__main__":
    main()
