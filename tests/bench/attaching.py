"""Times attaching to a running Python program as far as a breakpoint, beside debugpy, and its speed afterwards."""

import argparse
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import tools
from dap_client import Client
from editor import adapters_for, print_medians, show_stop
from harness import temporary_project

PROGRAM = """import select, time, torch
def train_step(step):
    return step + 1
print("ready")
while not select.select([0], [], [], 0.001)[0]:
    train_step(0)
while input():
    start = time.process_time()
    for step in range(500_000):
        train_step(step)
    print("took", time.process_time() - start)
"""


def start_program(project):
    program = project.bystander("main.py")
    program.expect("ready")
    return program


def time_attach(project, adapter, program):
    start = time.perf_counter()
    client = Client(adapter, project.cleanup, env=project.environment)
    client.request("initialize", adapterID="bench", pathFormat="path")
    client.begin("attach", processId=program.pid, debugger="gdb")
    client.event("initialized")
    client.set_breakpoints(project.folder / "main.py", 3)
    client.request("configurationDone")
    assert show_stop(client)["line"] == 3
    taken = time.perf_counter() - start
    client.request("disconnect")
    return taken


def time_loop(program):
    program.say("again")
    return float(program.expect(r"took (.*)\n").group(1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    with temporary_project() as project:
        project.python = tools.torch_python()
        project.write("main.py", PROGRAM)
        adapters = adapters_for(project)
        seconds = {name: [] for name in adapters}
        for _ in range(runs + 1):
            for name, adapter in adapters.items():
                program = start_program(project)
                seconds[name].append(time_attach(project, adapter, program))
                program.process.kill()

        left, untouched = start_program(project), start_program(project)
        time_attach(project, adapters["pycudadbg"], left)
        after, without = map(min, zip(*((time_loop(left), time_loop(untouched)) for _ in range(30)), strict=True))

    print(f"Attaching, to a Python breakpoint's stop with its variables; median of {runs}")
    print_medians(seconds)
    print(f"The function's time after pycudadbg has left: {after / without:.2f}x that in a process that it never met")


if __name__ == "__main__":
    main()
