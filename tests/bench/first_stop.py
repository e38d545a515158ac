"""Times start to first stop, with its stack shown, in a program that imports PyTorch.

No debugger, the plain debugger and pycudadbg take turns, so that all three meet the same machine. The stop is in C++,
and on a GPU in a kernel too. There the debugger is cuda-gdb, and elsewhere gdb.
"""

import argparse
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import builds
import tools

SHOWN = "the stack is shown"
DEVICE = "cuda" if tools.HAS_GPU else "cpu"
DEBUGGER = "cuda-gdb" if tools.HAS_GPU else "gdb"


@dataclass
class Scenario:
    name: str
    folder: Path
    code: str
    location: str
    function: str


def pybind11_module(root, python):
    modules = builds.example_in(root / "example", python)
    code = (
        f"import sys\nsys.path.append({str(modules)!r})\n"
        f"import torch, scaling\nscaling.scale(torch.ones(1024, device='{DEVICE}').tolist(), 0.5)"
    )
    where = ("scale.cu:9", "scale_kernel") if tools.HAS_GPU else ("module.cpp:9", "scale_on_cpu")
    return Scenario("pybind11 module", root / "example", code, *where)


def torch_operator(root, device):
    kernels = f"ctypes.CDLL('{builds.kernels()}', ctypes.RTLD_GLOBAL)" if tools.HAS_GPU else ""
    library = shutil.copy(builds.torch_op(), root)  # As it is after a build in place.
    code = (
        f"import ctypes, torch\n{kernels}\ntorch.ops.load_library('{library}')\n"
        f"torch.ops.sample.twice(torch.ones(4, device='{device}'))"
    )
    where = (builds.at("kernel"), "transform_kernel") if device == "cuda" else (builds.at("doubled"), "doubled")
    return Scenario("PyTorch operator", root, code, *where)


def debugger_memory(pid):
    """The peak resident MB of a process and its descendants, less the program and what that started."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    if status["Name"].strip().startswith("python") or "VmHWM" not in status:
        return 0
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return int(status["VmHWM"].split()[0]) / 1024 + sum(debugger_memory(child) for child in children)


def is_last(line):
    return line.strip() == SHOWN or line.strip().endswith(", hit 1 time")


def measure(command, folder, expected):
    """Seconds until the stack has been shown, and the debugger's memory then. Each command waits there to be killed."""
    start = time.perf_counter()
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=folder, text=True, start_new_session=True, **streams) as process:
        output = ""
        for line in process.stdout:
            output += line
            if is_last(line):
                break
        seconds = time.perf_counter() - start
        if not is_last(output.splitlines()[-1]) or not all(part in output for part in expected):
            raise SystemExit(f"{command} did not show {expected}:\n{output}")
        megabytes = debugger_memory(process.pid)
        os.killpg(process.pid, signal.SIGKILL)
    return seconds, megabytes


def contenders(scenario, python):
    debugger = tools.program(DEBUGGER)
    script = scenario.folder / "bench_main.py"
    script.write_text(f"{scenario.code}\nprint('{SHOWN}', flush=True)\ninput()\n")

    # The plain debugger shows the host's stack too, as ours includes it.
    plain = ["set breakpoint pending on", f"break {scenario.location}", "run", "bt"]
    plain += ["thread 1", "bt"] if tools.HAS_GPU else []
    plain += [f"shell echo {SHOWN}; exec cat"]
    # The first command after our stack is one that does no work.
    ours = ["-b", scenario.location, "-x", "info breakpoints", "-x", "shell exec cat"]
    return {
        "no debugger": ([python, script], []),
        f"plain {DEBUGGER}": (
            [debugger, "-nx", "-batch", *[word for line in plain for word in ("-ex", line)], "--args", python, script],
            [scenario.function, "_PyEval_EvalFrame"],
        ),
        "pycudadbg": (
            [tools.PYCUDADBG, "run", "--batch", "--python", python, "--debugger", debugger, *ours, script],
            [scenario.function, "python <module>"],
        ),
    }


def compare(scenario, python, runs):
    commands = contenders(scenario, python)
    samples = {name: [] for name in commands}
    measure(commands["no debugger"][0], scenario.folder, [])  # Warms the file cache.
    for _ in range(runs):
        for name, (command, expected) in commands.items():
            samples[name].append(measure(command, scenario.folder, expected))

    print(f"\n{scenario.name}, to {scenario.location}; median of {runs} (least to most)")
    medians = []
    for name, rows in samples.items():
        seconds, megabytes = zip(*rows, strict=True)
        medians.append((statistics.median(seconds), statistics.median(megabytes)))
        print(
            f"  {name:15} {medians[-1][0]:6.2f} s ({min(seconds):.2f} to {max(seconds):.2f}) {medians[-1][1]:6.0f} MB"
        )
    alone, plain, ours = medians
    print(
        f"  pycudadbg is {plain[0] / ours[0]:.1f}x faster than plain {DEBUGGER} in 1/{plain[1] / ours[1]:.1f} of its"
        f" memory, and takes {ours[0] / alone[0]:.2f}x the time with no debugger",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    python = tools.torch_python()
    with tempfile.TemporaryDirectory() as root:
        compare(pybind11_module(Path(root), python), python, runs)
        for device in dict.fromkeys(("cpu", DEVICE)):
            compare(torch_operator(Path(root), device), python, runs)


if __name__ == "__main__":
    main()
