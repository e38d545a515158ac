"""Does each piece of work at one size and at ten times that, to see that time and memory grow no faster."""

import argparse
import re
import shutil
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import builds
import tools
from first_stop import debugger_memory
from harness import PROMPT, temporary_project

PEER_FILE = "numpy-seconds"


def source_of_functions(count):
    return "".join(f'extern "C" int f{n}(int x) {{\n    return x + {n};\n}}\n' for n in range(count))


def functions(project, count):
    source = tools.TOOLS / f"built/functions{count}.cpp"
    source.parent.mkdir(parents=True, exist_ok=True)
    source.write_text(source_of_functions(count))
    project.add(builds.cached("libmany.so", ["g++", "-shared", "-fPIC", *builds.DEBUG, source], source.parent))
    program = f"import ctypes\nlast = ctypes.CDLL('./libmany.so').f{count - 1}\nlast(1)  # here\nlast(2)"
    return program, [
        ("step", rf"f{count - 1} at"),
        ("finish", "main.py"),
        ("next", "main.py:4"),
        ("step", rf"f{count - 1} at"),
    ]


def libraries(project, count):
    for number in range(count):
        shutil.copy(builds.plain(), project.folder / f"lib{number}.so")
    program = f"import ctypes, sample\nfor n in range({count}): ctypes.CDLL(f'./lib{{n}}.so')\nsample.add(1, 2)  # here"
    return program, [("step", "sample.cpp"), ("bt", "main.py"), ("info line", "sample.cpp")]


def threads(_project, count):
    start = f"for _ in range({count}): threading.Thread(target=threading.Event().wait, daemon=True).start()"
    program = f"import sample, threading\n{start}\nsample.add(1, 2)  # here"
    return program, [("step", "sample.cpp"), ("next", "sample.cpp"), ("info threads", rf" {count + 1} ")]


def frames(project, count):
    """Half are Python's, and half are C++."""
    source = project.write(
        "deep.cpp",
        'extern "C" int descend(int n, int (*bottom)()) {\n    return n ? descend(n - 1, bottom) : bottom();\n}\n',
    )
    tools.output("g++", "-shared", "-fPIC", *builds.DEBUG, source, "-o", project.folder / "libdeep.so")
    program = f"""
        import ctypes, sys
        sys.setrecursionlimit(100_000)
        def bottom():
            x = 1  # here
            return x
        def descend(n):
            if n:
                return descend(n - 1)
            return ctypes.CDLL('./libdeep.so').descend({count // 2}, ctypes.CFUNCTYPE(ctypes.c_int)(bottom))
        descend({count // 2})
    """
    return program, [("next", "return x"), ("bt", "<module>"), (f"up {count // 4}", "deep.cpp")]


def tensor(project, megabytes):
    """Before it stops, the program times NumPy at the figures of `stats`, on the same memory."""
    project.python = tools.torch_python()
    program = f"""
        import numpy, pathlib, time, torch
        x = torch.empty({megabytes} * 10**6 // 4).normal_(mean=100, generator=torch.manual_seed(0))
        def stats(a):
            is_finite = numpy.isfinite(a)
            others = a.size - numpy.count_nonzero(is_finite)
            nans = numpy.count_nonzero(numpy.isnan(a)) if others else 0
            finite = a[is_finite] if others else a
            return finite.min(), finite.max(), finite.mean(dtype=numpy.float64), nans, others - nans
        start = time.perf_counter()
        stats(x.numpy())
        pathlib.Path("{PEER_FILE}").write_text(str(time.perf_counter() - start))
        pass  # here
    """
    return program, [("print x", "tensor"), ("info locals", "x = "), ("stats x", r"mean=(99\.99|100\b)")]


WORKS = {"functions": (functions, 5000), "libraries": (libraries, 100), "threads": (threads, 50)}
WORKS |= {"frames": (frames, 1000), "tensor": (tensor, 1000)}


def measure(work, size):
    """Seconds to the first stop and for each command, and then the peak MB of pycudadbg and gdb."""
    with temporary_project() as project:
        project.debugger = "gdb"
        project.add(builds.sample())
        program, steps = work(project, size)
        line = project.write("main.py", program).read_text().partition("# here")[0].count("\n") + 1
        figures = {}
        start = time.perf_counter()
        terminal = project.on_terminal("-b", f"main.py:{line}", "main.py")
        terminal.expect(PROMPT)
        figures["start"] = time.perf_counter() - start
        for number, (command, expected) in enumerate(steps):
            terminal.received, terminal.position = b"", 0
            start = time.perf_counter()
            terminal.type(command + "\n")
            while not terminal.received.endswith(b"(pycudadbg) "):
                terminal.received += terminal.read() or sys.exit(f"`{command}` did not end")
            figures[f"{number + 1}. {command.rstrip('0123456789 ')}"] = time.perf_counter() - start
            if not re.search(expected, terminal.text):
                raise SystemExit(f"`{command}` did not show {expected}:\n{terminal.text[-2000:]}")
        if (peer := project.folder / PEER_FILE).exists():
            figures["NumPy"] = float(peer.read_text())
            figures["stats / NumPy"] = figures["3. stats x"] / figures["NumPy"]
        figures["MB"] = debugger_memory(terminal.pid)
        terminal.received = b""  # Or it would be printed, as for a failed test.
        return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=WORKS, default=WORKS)
    options = parser.parse_args()
    for name in options.only:
        work, size = WORKS[name]
        print(f"{name}: {size}, then {10 * size}; median of {options.runs}", flush=True)
        runs = [(measure(work, size), measure(work, 10 * size)) for _ in range(options.runs)]
        for figure in runs[0][0]:
            small, large = (statistics.median(run[i][figure] for run in runs) for i in (0, 1))
            print(f"  {figure:18}{small:9.3f}{large:9.3f}{large / small:7.1f}x", flush=True)


if __name__ == "__main__":
    main()
