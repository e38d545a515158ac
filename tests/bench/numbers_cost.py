"""Times a training step of GPT-2 small under the checks of numbers, beside `detect_anomaly`, and reads their memory."""

import argparse
import statistics
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import tools
from harness import temporary_project

TRAIN = """
import os, re, sys, time, torch
from transformers import GPT2Config, GPT2LMHeadModel

def resident(pid):
    return int(re.search(r"VmRSS:\\s*(\\d+)", open(f"/proc/{pid}/status").read())[1]) / 1024

def step():
    optimizer.zero_grad()
    model(tokens, labels=tokens).loss.backward()
    optimizer.step()

def seconds_for(steps):
    start = time.perf_counter()
    for _ in range(steps):
        step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / steps

model = GPT2LMHeadModel(GPT2Config()).cuda().bfloat16()
optimizer = torch.optim.AdamW(model.parameters(), 1e-5)
tokens = torch.randint(50257, (8, 1024), device="cuda")
torch.autograd.set_detect_anomaly(sys.argv[1] == "detect_anomaly")
seconds_for(5)
print(*(seconds_for(10) for _ in range(int(sys.argv[2]))))
tokens = tokens[:1, :16]
for _ in range(2 if int(sys.argv[3]) else 0):
    seconds_for(int(sys.argv[3]))
    print(resident(os.getpid()), resident(os.getppid()))
"""
WAYS = {
    "bare": [],
    "detect_anomaly": [],
    "catch --nan": ["catch", "--nan"],
    "trace --checksums": ["trace", "--checksums", "sums.jsonl"],
    "run --break-on-nan": ["run", "--batch", "--break-on-nan"],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--long", type=int, default=300, help="small steps between two readings of memory")
    options = parser.parse_args()
    if not tools.HAS_GPU:
        return print("numbers_cost: there is no GPU")
    with temporary_project() as project:
        project.write("train.py", TRAIN)
        bare = None
        for name, words in WAYS.items():
            prefix = [tools.PYCUDADBG, *words, "--"] if words else []
            long = options.long if words[:1] in (["catch"], ["trace"]) else 0
            command = [*prefix, tools.torch_python(), "train.py", name, str(options.runs), str(long)]
            ran = subprocess.run(command, cwd=project.folder, env=project.environment, capture_output=True, text=True)
            assert (ran.returncode, "[numbers." in ran.stderr, "made by" in ran.stderr) == (0, False, False), ran.stderr
            times, *memory = [[float(word) for word in line.split()] for line in ran.stdout.splitlines()]
            step = statistics.median(times)
            bare = bare or step
            print(f"{name:20} {step * 1000:6.1f} ms  {step / bare:.2f}x", flush=True)
            for owner, (early, late) in zip(("program", "pycudadbg"), zip(*memory, strict=True), strict=False):
                print(f"  {owner:10} {early:.0f} MiB, and {late:.0f} MiB after {long} more steps")
        steps = 5 + 10 * options.runs + 2 * options.long
        print(f"checksum file: {(project.folder / 'sums.jsonl').stat().st_size / steps / 1e6:.2f} MB a step")
    return None


if __name__ == "__main__":
    main()
