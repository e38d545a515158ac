"""Times the debug adapter with PyTorch loaded: F5 to the first stop beside debugpy, and a step with what follows it."""

import argparse
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import builds
import tools
from dap_client import Client
from harness import temporary_project
from stepping import install_debugpy

PROGRAM = """import torch
torch.ops.load_library("libtorch_op.so")
def train_step(x):
    y = torch.ops.sample.twice(x)
    return y.sum()
for _ in range(100):
    train_step(torch.ones(64, 64))
"""
ROUND = {"into C++": "stepIn", "in C++": "next", "out to Python": "stepOut", "in Python": "next"}


def adapters_for(project):
    version = tools.output(project.python, "-c", "import sys; print(*sys.version_info[:2], sep='.')")
    return {"debugpy": [project.python, install_debugpy(version, project.root)], "pycudadbg": [tools.PYCUDADBG, "dap"]}


def print_medians(seconds):
    medians = {name: statistics.median(samples[1:]) for name, samples in seconds.items()}  # The first warms the caches.
    for name, median in medians.items():
        print(f"  {name:10} {median:5.2f} s, {median / medians['pycudadbg']:.2f}x")


def show_stop(client):
    """Asks for what VS Code does."""
    frame = client.wait_for_stop()[0]
    client.request("threads")
    scope = client.request("scopes", frameId=frame["id"])["scopes"][0]
    assert client.request("variables", variablesReference=scope["variablesReference"])["variables"]
    return frame


def first_stop(project, adapter):
    start = time.perf_counter()
    client = Client(adapter, project.cleanup, env=project.environment)
    client.request("initialize", adapterID="bench", pathFormat="path")
    script = project.folder / "main.py"
    attributes = {"program": str(script), "cwd": str(project.folder), "python": project.python, "debugger": "gdb"}
    client.begin("launch", console="internalConsole", **attributes)
    client.event("initialized")
    client.set_breakpoints(script, 4)
    client.request("configurationDone")
    assert show_stop(client)["line"] == 4
    return client, time.perf_counter() - start


def time_steps(client):
    samples = {name: [] for name in ROUND}
    for _ in range(20):
        for name, command in ROUND.items():
            start = time.perf_counter()
            client.request(command, threadId=client.thread)
            frame = show_stop(client)
            samples[name].append(time.perf_counter() - start)
            assert frame["source"]["name"] == ("torch_op.cpp" if "C++" in name else "main.py")
        client.request("continue", threadId=client.thread)
        client.wait_for_stop()
    return samples


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    with temporary_project() as project:
        project.python = tools.torch_python()
        project.add(builds.torch_op())
        project.write("main.py", PROGRAM)
        adapters = adapters_for(project)

        seconds = {name: [] for name in adapters}
        for run in range(runs + 1):
            for name, adapter in adapters.items():
                client, taken = first_stop(project, adapter)
                seconds[name].append(taken)
                if run == runs and name == "pycudadbg":
                    steps = time_steps(client)
                client.request("disconnect", terminateDebuggee=True)

    print(f"F5 to the first Python stop, with its variables; median of {runs}")
    print_medians(seconds)
    print("A step, with the stack, threads, scopes and variables; median of 20")
    for name, samples in steps.items():
        print(f"  {name:14} {statistics.median(samples) * 1000:4.0f} ms (the first {samples[0] * 1000:.0f} ms)")


if __name__ == "__main__":
    main()
