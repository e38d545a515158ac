"""Times an epoch with eight DataLoader workers under `run`, and `inspect` on the evidence of 1,024 ranks."""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import builds
import tools
from harness import temporary_project

EPOCH = """
import sys, time, torch

class Images(torch.utils.data.Dataset):
    def __len__(self):
        return 4096

    def __getitem__(self, index):
        return torch.rand(3, 128, 128).flip(2).mul(255).round()

def never():
    return 0

if __name__ == "__main__":
    if sys.argv[2] == "inherited":
        import sample
    start = time.perf_counter()
    for batch in torch.utils.data.DataLoader(Images(), 64, num_workers=8, multiprocessing_context=sys.argv[1]):
        batch.mean()
    print(time.perf_counter() - start)
"""
RANKS = 1024


def summary(seconds):
    return f"{statistics.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"


def epochs(project, runs):
    project.write("epoch.py", EPOCH)
    debugger = [
        tools.PYCUDADBG,
        "run",
        "--batch",
        "--python",
        project.python,
        "-b",
        builds.at("add"),
        "-b",
        "epoch.py:11",
    ]
    for case in (["fork", "absent"], ["spawn", "absent"], ["fork", "inherited"]):
        seconds = {"alone": [], "run": []}
        for _ in range(runs):
            for name, command in (("alone", [project.python]), ("run", debugger)):
                done = subprocess.run(
                    [*command, "epoch.py", *case], cwd=project.folder, capture_output=True, text=True, check=True
                )
                seconds[name].append(float(done.stdout))
        ratio = statistics.median(seconds["run"]) / statistics.median(seconds["alone"])
        print(
            f"{case}: alone {summary(seconds['alone'])}, run {summary(seconds['run'])}, {ratio:.2f}x",
            flush=True,
        )


def many_ranks(project, runs):
    shutil.copy(builds.PROGRAMS / "job.py", project.folder)
    subprocess.run(
        [tools.PYCUDADBG, "catch", "--out", "real", "--", *tools.torchrun(4), "job.py", "segfault", "2"],
        cwd=project.folder,
        capture_output=True,
        check=False,
    )
    real = {json.loads(path.read_text())["rank"]: path for path in project.folder.glob("real/rank*/report.json")}
    for rank in range(RANKS):
        original = real[2 if rank == 777 else (0, 1, 3)[rank % 3]]
        report = json.loads(original.read_text()) | {
            "rank": rank,
            "ranks": RANKS,
            "host": f"node{rank // 8}",
            "pid": 1000 + rank,
        }
        if rank % 100 == 5:
            report["frames"][-1]["line"] = rank
        copy = shutil.copytree(original.parent, project.folder / f"many/rank{rank}")
        (copy / "report.json").write_text(json.dumps(report))
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        done = subprocess.run(
            [tools.PYCUDADBG, "inspect", "--batch", "many"],
            cwd=project.folder,
            capture_output=True,
            text=True,
            check=True,
        )
        seconds.append(time.perf_counter() - start)
        assert done.stderr.startswith("Rank 777 failed first"), done.stderr
    print(f"inspect on {RANKS} ranks: {summary(seconds)}, {len(done.stderr.splitlines())} lines")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    with temporary_project() as project:
        project.python = tools.torch_python()
        project.add(builds.sample())
        many_ranks(project, runs)
        epochs(project, runs)


if __name__ == "__main__":
    main()
