"""Times `doctor`, and `stacks` on a PyTorch process beside py-spy and pystack, whose frames must agree with ours."""

import argparse
import ctypes
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import builds
import tools
from harness import PR_SET_PTRACER

# It waits in Python, under PyTorch's autograd engine and an operator of ours, beside other threads.
PROGRAM = """
import threading, torch
torch.ops.load_library({library!r})

def wait(gradient):
    print("ready", flush=True)
    input()

def train_step():
    x = torch.ones(4, requires_grad=True)
    x.register_hook(wait)
    torch.ops.sample.twice(x).sum().backward()

torch.ones(512, 512) @ torch.ones(512, 512)
for _ in range(4):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
train_step()
"""


def timed(command, **options):
    start = time.perf_counter()
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False, **options)
    if not result.stdout:
        raise SystemExit(f"{command} failed:\n{result.stderr}")
    return time.perf_counter() - start, result.stdout


def summary(seconds):
    return f"{statistics.median(seconds):.3f} s ({min(seconds):.3f} to {max(seconds):.3f})"


def our_frames(output):
    return [frame for line in output.splitlines() for frame in json.loads(line).get("frames", [])]


def compare_frames(ours, peers):
    """Every Python line and every PyTorch function that a peer shows must be among ours."""
    lines = {(Path(frame["file"]).name, str(frame["line"])) for frame in ours if frame["language"] == "python"}
    functions = {frame["function"] for frame in ours}
    patterns = {"py-spy": r"\((?:\S*/)?(\w+\.py):(\d+)\)", "pystack": r'\(Python\) File "\S*/(\w+\.py)", line (\d+)'}
    for name, output in peers.items():
        theirs = set(re.findall(patterns[name], output))
        native = set(re.findall(r"(?:^ +|, in )(torch::[\w:]+\w)(?=[( ])", output, re.MULTILINE))
        if (
            not theirs
            or not native
            or theirs != lines
            or not all(any(map(re.compile(each).match, functions)) for each in native)
        ):
            raise SystemExit(f"{name} disagrees: {theirs ^ lines}, {native - functions}")
        print(
            f"  {name} shows the same {len(lines)} Python lines, and {len(native)} PyTorch functions that we show too"
        )


def compare_stacks(pid, runs):
    programs = Path(sys.executable).parent
    commands = {
        "pycudadbg": [tools.PYCUDADBG, "stacks", "--json", "-", pid],
        "py-spy": [programs / "py-spy", "dump", "--native", "--pid", pid],
        "pystack": [programs / "pystack", "remote", "--native", "--no-color", pid],
    }
    samples = [{name: timed(command) for name, command in commands.items()} for _ in range(runs)]
    ours = statistics.median(sample["pycudadbg"][0] for sample in samples)
    print(f"stacks; median of {runs} (least to most)")
    for name in commands:
        seconds = [sample[name][0] for sample in samples]
        print(f"  {name:10} {summary(seconds)}, {statistics.median(seconds) / ours:.1f}x ours")
    outputs = {name: output for name, (_, output) in samples[-1].items()}
    compare_frames(our_frames(outputs.pop("pycudadbg")), outputs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=9)
    runs = parser.parse_args().runs
    python = tools.torch_python()
    with tempfile.TemporaryDirectory() as folder:
        doctor = [tools.PYCUDADBG, "doctor", "--python", python, "--module", builds.torch_op()]
        print(f"doctor, with a PyTorch operator: {summary([timed(doctor, cwd=folder)[0] for _ in range(runs)])}")

        Path(folder, "train.py").write_text(PROGRAM.format(library=str(builds.torch_op())))
        with subprocess.Popen(
            [python, "train.py"],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            preexec_fn=lambda: ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(-1)),
        ) as program:
            program.stdout.readline()
            try:
                compare_stacks(program.pid, runs)
            finally:
                program.kill()


if __name__ == "__main__":
    main()
