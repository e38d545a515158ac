"""Times a run that hits each of many C++ breakpoints, and then one with ten times as many."""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import builds
import tools
from sizes import source_of_functions


def build(folder, name, functions):
    source = folder / f"{name}.cpp"
    source.write_text(source_of_functions(functions))
    tools.output("g++", "-shared", "-fPIC", *builds.DEBUG, source, "-o", folder / f"{name}.so")


def in_one_library(folder, count):
    build(folder, "many", count)
    program = f"library = ctypes.CDLL('./many.so')\nfor n in range({count}): library[f'f{{n}}'](1)"
    return program, [f"many.cpp:{3 * n + 2}" for n in range(count)]


def one_in_each_library(folder, count):
    for number in range(count):
        build(folder, f"lib{number}", 1)
    return load_and_call(count), [f"lib{n}.cpp:2" for n in range(count)]


def one_in_all_libraries(folder, count):
    build(folder, "lib0", 1)
    for number in range(1, count):
        shutil.copy(folder / "lib0.so", folder / f"lib{number}.so")
    return load_and_call(count), ["lib0.cpp:2"]


def load_and_call(count):
    return f"for library in [ctypes.CDLL(f'./lib{{n}}.so') for n in range({count})]: library.f0(1)"


WORKS = {"one": (in_one_library, 100), "each": (one_in_each_library, 50), "all": (one_in_all_libraries, 50)}


def measure(work, count, runs):
    with tempfile.TemporaryDirectory() as root:
        folder = Path(root)
        program, places = work(folder, count)
        (folder / "main.py").write_text(f"import ctypes\n{program}\n")
        options = [f"--break={place}" for place in places] + count * ["-x", "continue"]
        command = [tools.PYCUDADBG, "run", "--batch", "--debugger", "gdb", "--python", sys.executable, *options]
        seconds = []
        for _ in range(runs):
            start = time.perf_counter()
            shown = subprocess.run([*command, "main.py"], cwd=folder, capture_output=True, text=True, check=True).stderr
            seconds.append(time.perf_counter() - start)
            if (hits := shown.count("Breakpoint ")) != count:
                raise SystemExit(f"{hits} of {count} were hit:\n{shown[-2000:]}")
        return statistics.median(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=WORKS, default=WORKS)
    options = parser.parse_args()
    for name in options.only:
        work, count = WORKS[name]
        small, large = (measure(work, size, options.runs) for size in (count, 10 * count))
        print(
            f"{work.__name__}: {count} in {small:.2f} s, {10 * count} in {large:.2f} s: {large / small:.1f}x",
            flush=True,
        )


if __name__ == "__main__":
    main()
